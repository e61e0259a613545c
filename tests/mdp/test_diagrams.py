import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from meanings import MEANINGS

from procab.mdp import (
    MDP,
    ArgumentError,
    Demonstration,
    Diagram,
    MissingLibraryError,
    RandomBits,
    rank_specifications,
)
from procab.mdp.random_bits import find_outcome

ROOT = Path(__file__).parents[2]
LABELS = {name: np.arange(5) == state for state, name in enumerate("abc", 1)}


def random_process(actions, tosses):
    next_state = np.random.default_rng(actions).integers(5, size=(5, actions, tosses))
    return np.eye(5)[next_state].mean(axis=2)


def unrolled(transitions, meaning, weight, past, steps):
    """The soft value of a history, its probability of success, and its policy."""
    if not steps:
        holds = meaning(*(flags[past] for flags in LABELS.values()))
        return weight * holds, holds, None
    rows = transitions[past[-1]]
    ahead = np.zeros((5, 2))
    for state in np.flatnonzero(rows.any(axis=0)):
        ahead[state] = unrolled(transitions, meaning, weight, [*past, state], steps - 1)[:2]
    values, probabilities = (rows @ ahead).T
    value = np.logaddexp.reduce(values)
    policy = np.exp(values - value)
    return value, policy @ probabilities, policy


@pytest.mark.parametrize(("actions", "tosses"), [(2, 4), (4, 2), (4, 1)])
@pytest.mark.parametrize("rule", MEANINGS)
def test_the_diagram_agrees_with_the_unrolled_tree(rule, actions, tosses):
    transitions = random_process(actions, tosses)
    rng = np.random.default_rng(0)
    steps = 4
    diagram = Diagram(RandomBits(MDP(transitions)), LABELS, rule, [0, 2], steps)
    for start, weight in (0, 3.0), (2, 0.7):
        states = [start]
        taken = rng.integers(actions, size=steps)
        log_ratio = 0
        for step, action in enumerate(taken):
            _, probability, policy = unrolled(
                transitions, MEANINGS[rule], weight, states, steps - step
            )
            if not step:
                assert diagram.satisfaction(weight, [start]) == pytest.approx([probability])
            log_ratio += np.log(policy[action] * actions)
            states.append(rng.choice(5, p=transitions[states[-1], action]))
        run = Demonstration(states, taken)
        assert diagram.log_likelihood(weight, [run]) == pytest.approx(log_ratio, abs=1e-9)
        assert diagram.holds(run) == MEANINGS[rule](*(f[states] for f in LABELS.values()))


@pytest.fixture(scope="module")
def example():
    return runpy.run_path(str(ROOT / "examples" / "recharge.py"))


def test_the_diagram_grows_linearly_with_the_horizon(example):
    mdp, labels = example["build_world"]()
    task = " and ".join(example["PARTS"])
    sizes = [Diagram(RandomBits(mdp), labels, task, [22], steps).size for steps in (30, 40, 50, 60)]
    assert len(set(np.diff(sizes))) == 1
    assert sizes[0] < sizes[1]


def test_the_whole_task_ranks_first_in_the_example_though_one_run_fails(example, capsys):
    example["main"]()
    table = capsys.readouterr().out.split("\n\n")[0].splitlines()[1:]
    rule, _, kept, *_ = table[0].rsplit(maxsplit=6)
    assert (len(table), rule, kept) == (8, " and ".join(example["PARTS"]), "5")


def test_the_weight_matches_the_successes_and_a_broken_rule_earns_nothing():
    switch = MDP(np.eye(2)[[[0, 1], [1, 0]]])
    labels = {"on": np.array([False, True])}
    runs = [Demonstration([0, 1], [1])] * 3 + [Demonstration([0, 0], [0])]
    ranked = rank_specifications(switch, labels, ["avoid on", "true", "end in on"], runs)
    assert ranked["rule"][0] == "end in on"
    assert ranked["weight"].tolist() == pytest.approx([np.log(3), 0, 0])
    assert ranked["log_likelihood"].tolist() == pytest.approx([np.log(1.5**3 / 2), 0, 0])


def test_probabilities_are_rounded_only_on_request():
    mdp = MDP([[[0.3, 0.7]], [[0.01, 0.99]]])
    with pytest.raises(ArgumentError, match="Round them"):
        RandomBits(mdp)
    bits = RandomBits(mdp, coins=3)
    assert bits.next_state.sum(axis=2).ravel().tolist() == [6, 8]
    with pytest.raises(ArgumentError, match="too rare for 3 coins"):
        find_outcome(bits, 1, 0, 0)


BITS = RandomBits(MDP(random_process(2, 2)))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: RandomBits(MDP(random_process(3, 2))), "and not 3"),
        (lambda: RandomBits(BITS.mdp, coins=40), "up to 12 coins"),
        (lambda: Diagram(BITS, LABELS, "avoid a", [0], 10**6), "from 1 to 1,000"),
        (lambda: Diagram(BITS, LABELS, "avoid a", [5], 3), "Give starts"),
        (lambda: Diagram(BITS, {"a": [1, 2]}, "avoid a", [0], 3), "True or False for each"),
        (lambda: Diagram(BITS, LABELS, "avoid d", [0], 3), "no such place"),
        (lambda: Diagram(BITS, LABELS, "true", [0], 3).holds(([0], [])), "3 actions"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(ArgumentError, match=message):
        call()


def test_a_bad_demonstration_is_named_by_its_own_index():
    switch = MDP(np.eye(2)[[[0, 1], [1, 0]]])
    diagram = Diagram(RandomBits(switch), {}, "true", [0], 1)
    possible = Demonstration([0, 1], [1])
    impossible = Demonstration([0, 1], [0])
    with pytest.raises(ArgumentError, match=r"^Demonstration 2, step 0"):
        diagram.log_likelihood(1, [possible, possible, impossible])
    with pytest.raises(ArgumentError, match=r"^The demonstration, step 0"):
        diagram.holds(impossible)


def test_the_missing_library_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "dd.bdd", None)
    with pytest.raises(MissingLibraryError, match=re.escape('".[diagrams]"')):
        Diagram(BITS, LABELS, "true", [0], 3)


def test_the_example_in_the_docs_runs(capsys):
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/mdp.md").read_text(), re.DOTALL)
    exec(code, {})
    assert capsys.readouterr().out.endswith("end in door\n")
