"""The field types of the model file's schema. Each converts a value to entries, and back.

A file's entries are a flat mapping from keys to arrays and JSON values. Every `load` checks the
type and the range of what it reads, and raises KeyError, TypeError or ValueError on damage.
"""

import reprlib
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, get_args, get_origin

import numpy as np

Entries = dict[str, Any]
Range = tuple[float, float]

INT = "<i8"
FLOAT = "<f8"
BOOL = "|b1"
BYTE = "|u1"


class Stored(Protocol):
    """Converts one field of the model to entries whose keys begin with `prefix`, and back."""

    def dump(self, value: Any, prefix: str) -> Entries: ...

    def load(self, entries: Entries, prefix: str) -> Any: ...


class Record:
    """A dataclass or a dict. Each keyword is one of its fields, and says how that is stored."""

    def __init__(self, prefix: str, cls: type, /, **fields: Stored) -> None:
        self.prefix = prefix
        self.cls = cls
        self.fields = fields

    def dump(self, value: Any, prefix: str) -> Entries:
        entries: Entries = {}
        for name, stored in self.fields.items():
            field = value[name] if isinstance(value, dict) else getattr(value, name)
            entries |= stored.dump(field, prefix + self.prefix)
        return entries

    def load(self, entries: Entries, prefix: str) -> Any:
        prefix += self.prefix
        values = {name: stored.load(entries, prefix) for name, stored in self.fields.items()}
        return self.cls(**values)


@dataclass(frozen=True)
class Public:
    """A field that tells nothing of any one vehicle, so that the shared file holds it as it is."""

    stored: Stored


@dataclass(frozen=True)
class Private:
    """A field that the private file holds. The shared file has a substitute under the same keys."""

    stored: Stored


class SplitRecord(Record):
    """A dataclass that derives from trips, so that each field must be marked public or private."""

    def __init__(self, prefix: str, cls: type, /, **fields: Public | Private) -> None:
        for name, field in fields.items():
            if not isinstance(field, Public | Private):
                raise TypeError(f"Mark {cls.__name__}.{name} as Public or Private.")
            if isinstance(field, Public) and isinstance(field.stored, SplitRecord | Converted):
                raise TypeError(f"{cls.__name__}.{name} has private fields, so it is Private.")
        super().__init__(prefix, cls, **{name: field.stored for name, field in fields.items()})
        self.private = [name for name, field in fields.items() if isinstance(field, Private)]

    def dump_private(self, value: Any, prefix: str) -> Entries:
        """Convert the private fields alone."""
        entries: Entries = {}
        for name in self.private:
            stored = self.fields[name]
            dump = (
                stored.dump_private if isinstance(stored, SplitRecord | Converted) else stored.dump
            )
            entries |= dump(getattr(value, name), prefix + self.prefix)
        return entries

    def replace_private(self, value: Any, /, **substitutes: Any) -> Any:
        """Copy a value with a substitute for each private field. None may be left out."""
        if mismatched := substitutes.keys() ^ set(self.private):
            name = f"{self.cls.__name__}.{min(mismatched)}"
            raise TypeError(f"{name} must have a substitute if it is private, and only then.")
        return replace(value, **substitutes)


@dataclass(frozen=True)
class Converted:
    """A value that is stored in another form, which has public and private fields.

    Attributes:
        record: Stores that form.
        to_stored: Converts the value to it.
        from_stored: Builds the value from it. Raises ValueError if it is damaged.
    """

    record: SplitRecord
    to_stored: Callable[[Any], Any]
    from_stored: Callable[[Any], Any]

    def dump(self, value: Any, prefix: str) -> Entries:
        return self.record.dump(self.to_stored(value), prefix)

    def dump_private(self, value: Any, prefix: str) -> Entries:
        return self.record.dump_private(self.to_stored(value), prefix)

    def load(self, entries: Entries, prefix: str) -> Any:
        return self.from_stored(self.record.load(entries, prefix))


@dataclass(frozen=True)
class Array:
    """A NumPy array of one or two dimensions."""

    key: str
    dtype: str
    within: Range | None = None

    def dump(self, value: Any, prefix: str) -> Entries:
        return {prefix + self.key: np.ascontiguousarray(value, self.dtype)}

    def load(self, entries: Entries, prefix: str) -> Any:
        key = prefix + self.key
        array = entries[key]
        if not (isinstance(array, np.ndarray) and array.dtype.str == self.dtype):
            raise TypeError(f"{key} has the wrong type")
        _check_range(key, array, self.within)
        return array


@dataclass(frozen=True)
class Value:
    """A JSON value of a type such as `float` or `dict[str, list[str]]`."""

    key: str
    type: Any
    within: Range | None = None

    def dump(self, value: Any, prefix: str) -> Entries:
        return {prefix + self.key: float(value) if self.type is float else value}

    def load(self, entries: Entries, prefix: str) -> Any:
        key = prefix + self.key
        value = as_type(self.type, entries[key], key)
        numbers = list(value.values()) if isinstance(value, dict) else value
        _check_range(key, numbers, self.within)
        return value


@dataclass(frozen=True)
class Keyed:
    """A tuple of objects such as features, or a dict by them. Each is stored as its stable key.

    Attributes:
        value: Stores the tuple or the dict, once its objects are replaced by their keys.
        to_key: Returns the key of an object.
        from_key: Returns the object for a key. Raises ValueError or KeyError for an unknown one.
    """

    value: Value
    to_key: Callable[[Any], str]
    from_key: Callable[[str], Any]

    def dump(self, value: Any, prefix: str) -> Entries:
        return self.value.dump(convert_keys(value, self.to_key), prefix)

    def load(self, entries: Entries, prefix: str) -> Any:
        return convert_keys(self.value.load(entries, prefix), self.from_key)


@dataclass(frozen=True)
class Complete:
    """A dict that has exactly these keys, so that no entry is ever taken to be zero."""

    value: Value
    keys: Collection[str]
    may_be_empty: bool = False

    def dump(self, value: Any, prefix: str) -> Entries:
        return self.value.dump(value, prefix)

    def load(self, entries: Entries, prefix: str) -> Any:
        mapping = self.value.load(entries, prefix)
        if self.may_be_empty and not mapping:
            return mapping
        key = prefix + self.value.key
        missing = set(self.keys) - mapping.keys()
        if missing:
            raise ValueError(f"{key} lacks {min(missing)!r}")
        unknown = mapping.keys() - set(self.keys)
        if unknown:
            raise ValueError(f"{key} has the unknown key {min(unknown)!r}")
        return mapping


@dataclass(frozen=True)
class Categorical:
    """An array of indices into `categories`. The file lists its own, so their order may change."""

    key: str
    categories: Sequence[str]

    def dump(self, value: Any, prefix: str) -> Entries:
        codes = Array(self.key, INT).dump(value, prefix)
        return codes | {f"{prefix}{self.key}_categories": self.categories}

    def load(self, entries: Entries, prefix: str) -> Any:
        names = Value(f"{self.key}_categories", tuple[str, ...]).load(entries, prefix)
        codes = Array(self.key, INT, (0, len(names) - 1)).load(entries, prefix)
        unknown = set(names) - set(self.categories)
        if unknown:
            raise ValueError(f"{prefix}{self.key} has the unknown category {min(unknown)!r}")
        present_codes = np.array([self.categories.index(name) for name in names], np.int64)
        return present_codes[codes]


@dataclass(frozen=True)
class Nullable:
    """A JSON value that may be None."""

    value: Value

    def dump(self, value: Any, prefix: str) -> Entries:
        return {prefix + self.value.key: None} if value is None else self.value.dump(value, prefix)

    def load(self, entries: Entries, prefix: str) -> Any:
        is_null = entries[prefix + self.value.key] is None
        return None if is_null else self.value.load(entries, prefix)


@dataclass(frozen=True)
class Words:
    """An array of text, each of whose items is one of `choices`."""

    key: str
    choices: Sequence[str]

    def dump(self, value: Any, prefix: str) -> Entries:
        codes = [self.choices.index(word) for word in value.tolist()]
        return Categorical(self.key, self.choices).dump(codes, prefix)

    def load(self, entries: Entries, prefix: str) -> Any:
        return np.array(self.choices, str)[
            Categorical(self.key, self.choices).load(entries, prefix)
        ]


@dataclass(frozen=True)
class Columns:
    """A dict of arrays of floats, by any names."""

    key: str

    def dump(self, value: Any, prefix: str) -> Entries:
        entries: Entries = {prefix + self.key: list(value)}
        for number, column in enumerate(value.values()):
            entries |= Array(f"{self.key}/{number}", FLOAT).dump(column, prefix)
        return entries

    def load(self, entries: Entries, prefix: str) -> Any:
        names = Value(self.key, tuple[str, ...]).load(entries, prefix)
        return {
            name: Array(f"{self.key}/{number}", FLOAT).load(entries, prefix)
            for number, name in enumerate(names)
        }


def convert_keys(collection: Any, convert: Callable[[Any], Any]) -> Any:
    """Apply a function to the keys of a mapping, or to the items of a sequence."""
    if isinstance(collection, Mapping):
        return {convert(key): value for key, value in collection.items()}
    return tuple(map(convert, collection))


def as_type(expected: Any, value: Any, key: str) -> Any:
    """Convert parsed JSON to the expected type. Raises TypeError if it is of another."""
    if expected is str and isinstance(value, str):
        # This raises on a lone surrogate, which JSON can spell and no output can encode.
        return value.encode().decode()
    container = get_origin(expected)
    inner = get_args(expected)
    if container is dict and isinstance(value, dict):
        return {as_type(str, k, key): as_type(inner[1], item, key) for k, item in value.items()}
    if container in (tuple, list) and isinstance(value, list | tuple):
        return container(as_type(inner[0], item, key) for item in value)
    if type(value) is expected or (expected is float and type(value) is int):
        return expected(value)
    raise TypeError(f"{key} cannot hold {reprlib.repr(value)}")


def _check_range(key: str, values: Any, within: Range | None) -> None:
    if within is None:
        return
    lowest, highest = within
    if not (np.greater_equal(values, lowest) & np.less_equal(values, highest)).all():
        raise ValueError(f"{key} is out of range")
