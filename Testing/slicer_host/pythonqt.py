"""PySide6 objects that behave as PythonQt's wrappers do, by rule and not class by class.

Qt properties are attributes, enums are ints, lists are tuples, keywords are refused, and signals connect by signature.
Where PythonQt only prints a warning, this raises.
"""

import enum
import inspect
import operator
import sys
from functools import cache

from PySide6 import QtCore
from shiboken6 import Shiboken

# Slicer is built with Qt 5.15 or Qt 6, and PySide6 adds conveniences of its own.
NOT_IN_EVERY_SLICER = {
    "checkStateChanged",
    "currentIdChanged",
    "exec",
    "findChildren",
    "globalPosition",
    "isRowVisible",
    "position",
    "setRowVisible",
    "toTuple",
}


class EnumValue(int):
    """An int that remembers its enum, because PySide6 insists on getting the enum back."""

    def __new__(cls, member):
        value = super().__new__(cls, member.value)
        value.member = member
        return value

    def _combine(self, other, operation):
        result = operation(int(self), int(other))
        flags = type(self.member)
        return EnumValue(flags(result)) if issubclass(flags, enum.Flag) else result

    def __or__(self, other):
        return self._combine(other, operator.or_)

    def __and__(self, other):
        return self._combine(other, operator.and_)


def unwrap(value):
    if isinstance(value, Wrapper):
        return value._native
    if isinstance(value, EnumValue):
        return value.member
    if isinstance(value, list | tuple):
        return [unwrap(part) for part in value]
    return value


def wrap(value):
    if isinstance(value, enum.Enum):
        return EnumValue(value)
    if isinstance(value, list | tuple):
        return tuple(wrap(part) for part in value)
    if not isinstance(value, Shiboken.Object):
        return value
    wrapper = getattr(value, "_wrapper", None)
    if wrapper is None:
        wrapper = object.__new__(wrap_class(type(value)))
        wrapper._adopt(value)
    return wrapper


def _refuse(keywords):
    if keywords:
        raise ValueError(f"PythonQt takes no keyword arguments, and got {sorted(keywords)}")


def _checked_call(function):
    def call(*arguments, **keywords):
        _refuse(keywords)
        return wrap(function(*map(unwrap, arguments)))

    return call


def _slot(function, offered):
    """Pass `function` as many of a signal's arguments as it names, defaulted ones included."""
    count = offered
    if inspect.isfunction(function) or inspect.ismethod(function):
        code = function.__code__
        if not code.co_flags & inspect.CO_VARARGS:
            count = min(offered, code.co_argcount - inspect.ismethod(function))

    def call(*arguments):
        try:
            function(*map(wrap, arguments[:count]))
        except Exception:
            sys.excepthook(*sys.exc_info())

    return call


class BoundSignal:
    def __init__(self, sender, signature):
        self._sender = sender
        self._signature = signature

    def __call__(self, *arguments):
        getattr(self._sender._native, self._signature.split("(")[0]).emit(*map(unwrap, arguments))

    def connect(self, function):
        return self._sender.connect(self._signature, function)

    def disconnect(self, function=None):
        return self._sender.disconnect(self._signature, function)


class WrapperType(type):
    def __getattr__(cls, name):
        if name.startswith("_") or name in NOT_IN_EVERY_SLICER:
            raise AttributeError(f"{cls.__name__} has no attribute {name!r} in Slicer")
        member = getattr(cls._native_type, name)
        if isinstance(member, type):
            raise AttributeError(f"Write {cls.__name__}.<value>: PythonQt does not scope the values of {name}")
        return _checked_call(member) if callable(member) else wrap(member)


class Wrapper(metaclass=WrapperType):
    _native_type = None

    def __init__(self, *arguments, **keywords):
        _refuse(keywords)
        self._adopt(_with_overrides(type(self))(*map(unwrap, arguments)))

    def _adopt(self, native):
        self.__dict__.update(_native=native, _connections=[])
        if isinstance(native, QtCore.QObject):
            native._wrapper = self

    def _property(self, name):
        if not isinstance(self._native, QtCore.QObject) or name == "singleShot":
            return None
        meta = type(self._native).staticMetaObject
        index = meta.indexOfProperty("objectName" if name == "name" else name)
        return meta.property(index) if index >= 0 else None

    def _signals(self):
        """Signatures as Slicer spells them, and as the native object does."""
        meta = type(self._native).staticMetaObject
        methods = (meta.method(index) for index in range(meta.methodCount()))
        own = [m.methodSignature().data().decode() for m in methods if m.methodType() == m.MethodType.Signal]
        return {name: name for name in own} | getattr(self._native, "_signatures", {})

    def __getattr__(self, name):
        if name.startswith("_") or name in NOT_IN_EVERY_SLICER:
            raise AttributeError(f"{type(self).__name__} has no attribute {name!r} in Slicer")
        if declared := self._property(name):
            for getter in (name, f"is{name[0].upper()}{name[1:]}"):
                if inspect.isbuiltin(method := getattr(self._native, getter, None)):
                    return wrap(method())
            return wrap(self._native.property(declared.name()))
        if name == "className":
            return type(self._native).staticMetaObject.className
        member = getattr(self._native, "exec" if name == "exec_" else name)
        if isinstance(member, QtCore.SignalInstance):
            return BoundSignal(self, next(known for known in self._signals() if known.startswith(f"{name}(")))
        return _checked_call(member) if callable(member) else wrap(member)

    def __setattr__(self, name, value):
        declared = self._property(name) if "_native" in self.__dict__ else None
        if declared is None:
            if "_native_type" in type(self).__dict__:
                raise AttributeError(f"{name!r} does not exist on {type(self).__name__}, and cannot be created")
            if not name.startswith("_") and hasattr(self._native_type, name):
                raise AttributeError(f"Slot {name!r} cannot be overwritten on {type(self).__name__}")
            self.__dict__[name] = value
        elif not declared.isWritable():
            raise AttributeError(f"Property {name!r} of {type(self).__name__} is not writable")
        elif setter := getattr(self._native, f"set{name[0].upper()}{name[1:]}", None):
            setter(unwrap(value))
        elif not self._native.setProperty(declared.name(), unwrap(value)):
            raise AttributeError(f"Property {name!r} of {type(self).__name__} does not accept {value!r}")

    def connect(self, signature, function):
        native = self._signals().get(QtCore.QMetaObject.normalizedSignature(signature).data().decode())
        if native is None or native.split("(")[0] in NOT_IN_EVERY_SLICER:
            raise ValueError(f"{type(self).__name__} has no signal {signature}")
        slot = _slot(function, 0 if native.endswith("()") else native.count(",") + 1)
        handle = QtCore.QObject.connect(self._native, QtCore.SIGNAL(native), slot)
        self._connections.append((signature, function, handle))
        return True

    def disconnect(self, signature, function=None):
        found = [entry for entry in self._connections if entry[0] == signature and function in (None, entry[1])]
        for entry in found:
            QtCore.QObject.disconnect(entry[2])
            self._connections.remove(entry)
        return bool(found)

    def __eq__(self, other):
        return self._native == unwrap(other)

    def __hash__(self):
        return id(self._native)


@cache
def wrap_class(native_type):
    parents = [base for base in native_type.__bases__ if issubclass(base, Shiboken.Object)]
    base = wrap_class(parents[0]) if parents else Wrapper
    return WrapperType(native_type.__name__, (base,), {"_native_type": native_type})


@cache
def _with_overrides(wrapper_type):
    """The native class, with the virtual methods that a Python subclass overrides sent to that subclass."""

    def forward(name):
        return lambda native, *arguments: unwrap(getattr(native._wrapper, name)(*map(wrap, arguments)))

    native_type = wrapper_type._native_type
    own = [cls for cls in wrapper_type.__mro__ if "_native_type" not in cls.__dict__ and cls is not object]
    names = {name for cls in own for name in cls.__dict__ if not name.startswith("_") and hasattr(native_type, name)}
    return type(native_type.__name__, (native_type,), {name: forward(name) for name in names}) if names else native_type
