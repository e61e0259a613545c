"""Commands in a process whose standard streams are broken, or whose memory is limited."""

import os
import subprocess
import sys

import pytest

# A command that writes to both streams and then, if it is given one, to a file.
WRITER = """
import sys
from procab._util import atomic_write, write_standard_output
from procab.cli import main
from procab.cli.output_checks import Output, check_outputs
from procab.cli.progress import print_message

@main.command()
def write():
    check_outputs([Output(None), *map(Output, sys.argv[1:])])
    print_message("Working...")
    write_standard_output(b"result")
    for path in sys.argv[1:]:
        with atomic_write(path) as draft:
            draft.write_text("whole")

main(["write"])
"""
FAILING = """
import os, sys
import procab
from procab.cli import main

@main.command()
def fail():
    try:
        exec(sys.argv[1])
    except MemoryError as error:
        raise procab.InputError("The file is damaged.") from error

main(["fail"])
"""
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's devices and limits")


def in_shell(line, *arguments, **streams):
    """Run Python with these arguments as "$@" in a line of shell."""
    command = ["sh", "-c", line, "sh", sys.executable, "-P", *map(str, arguments)]
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
    return subprocess.run(command, check=False, text=True, timeout=60, **streams)


@pytest.fixture
def pipe_without_reader():
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


@pytest.mark.parametrize("stream", ["stdout", "stderr"])
def test_a_closed_pipe_does_not_stop_a_file(pipe_without_reader, tmp_path, stream):
    path = tmp_path / "out"
    done = in_shell('exec "$@"', "-c", WRITER, path, **{stream: pipe_without_reader})
    assert done.returncode == 0
    assert path.read_text() == "whole"


def test_a_closed_pipe_ends_a_command_without_files_quietly(pipe_without_reader):
    done = in_shell('exec "$@"', "-c", WRITER, stdout=pipe_without_reader)
    assert (done.returncode, done.stderr) == (0, "Working...\n")


@linux_only
@pytest.mark.parametrize("redirection", ["2>&-", "2>/dev/full", "<&- 2>&-"])
def test_the_work_goes_on_without_standard_error(tmp_path, redirection):
    done = in_shell(f'exec "$@" {redirection}', "-c", WRITER, tmp_path / "out")
    assert (done.returncode, done.stdout) == (0, "result")
    assert (tmp_path / "out").read_text() == "whole"


@linux_only
@pytest.mark.parametrize("redirection", [">&-", ">/dev/full"])
def test_results_that_cannot_be_written_are_an_error(tmp_path, redirection):
    done = in_shell(f'exec "$@" {redirection}', "-c", WRITER, tmp_path / "out")
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1].startswith("Error: Cannot write standard output")
    assert not list(tmp_path.iterdir())


@linux_only
@pytest.mark.parametrize(
    ("limit", "may_suffice"), [("-v 100000", False), ("-v 420000", True), ("-d 200000", True)]
)
def test_a_low_memory_limit_ends_a_fit_with_a_message(sample, tmp_path, limit, may_suffice):
    fit = ["fit", sample / "train.csv", "--map", sample / "map.osm.pbf", "-o", tmp_path / "out"]
    done = in_shell(f'ulimit {limit}; exec "$@"', "-m", "procab", *fit, "-q")
    # What the libraries need depends on the machine.
    if may_suffice and done.returncode == 0:
        assert (tmp_path / "out").stat().st_size
    else:
        assert done.returncode == 1
        assert "Error: Out of memory" in done.stderr
        assert not (tmp_path / "out").exists()


@linux_only
@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("os.abort()", "Out of memory"),
        ("bytearray(2**32)", "Out of memory"),
        ("open('no such file')", "[Errno 2]"),
    ],
)
def test_under_a_memory_limit_a_failure_is_given_its_cause(fault, message):
    done = in_shell('ulimit -v 2000000; exec "$@"', "-c", FAILING, fault)
    assert done.returncode == 1
    assert done.stderr.startswith(f"Error: {message}")


@pytest.mark.parametrize("options", [("--close", "1"), ("--format", "table")])
def test_one_route_loads_no_library_of_tables_or_geometry(model_file, options):
    code = (
        "import sys, procab.cli; procab.cli.main(standalone_mode=False); "
        "sys.exit(sorted({'pandas', 'pyarrow', 'scipy', 'shapely'} & set(sys.modules)) or 0)"
    )
    query = "--from", "36.004,-40.005", "--to", "35.996,-39.994", "--at", "2024-05-06 08:30"
    command = [sys.executable, "-P", "-c", code, "predict-route", model_file, *query]
    done = subprocess.run([*command, *options], capture_output=True, check=False)
    assert done.returncode == 0, done.stderr
    assert b"Street" in done.stdout or b"Avenue" in done.stdout
