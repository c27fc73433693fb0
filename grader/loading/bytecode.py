"""What compiled code reads and binds. Searching its bytes is far quicker than walking a syntax tree."""

from collections.abc import Iterator
from opcode import EXTENDED_ARG, opmap
from types import CodeType


def _opcodes(*names: str) -> bytes:
    """Those of these operations that this version of Python has."""
    return bytes(opmap[name] for name in names if opmap.get(name, 256) < 256)


_LOAD_GLOBAL = opmap["LOAD_GLOBAL"]
READS = _opcodes("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS")
BINDS_GLOBAL = _opcodes("STORE_GLOBAL", "DELETE_GLOBAL")
BINDS = _opcodes("STORE_NAME", "DELETE_NAME") + BINDS_GLOBAL
SETS_ATTRIBUTE = _opcodes("STORE_ATTR", "DELETE_ATTR")
SETS_ITEM = _opcodes("STORE_SUBSCR", "DELETE_SUBSCR", "STORE_SLICE")
_INSTANT = _opcodes(
    *("CACHE", "RESUME", "NOP", "EXTENDED_ARG", "POP_TOP", "COPY", "RETURN_VALUE", "RETURN_CONST"),
    *("LOAD_CONST", "LOAD_SMALL_INT", "LOAD_NAME", "LOAD_ATTR", "STORE_NAME", "UNPACK_SEQUENCE"),
    *("MAKE_FUNCTION", "SET_FUNCTION_ATTRIBUTE", "BUILD_TUPLE", "BUILD_LIST", "LIST_EXTEND"),
    *("BUILD_MAP", "BUILD_CONST_KEY_MAP"),
)
BUILDS_CONTAINER = _opcodes("BUILD_LIST", "BUILD_MAP", "BUILD_SET", "CALL", "CALL_KW")


def names(code: CodeType, operations: bytes) -> set[str]:
    """The names that these operations act on in this code, leaving out the functions inside it."""
    found = set()
    raw = code.co_code
    opcodes = raw[::2]
    for operation in operations:
        at = opcodes.find(operation)
        while at >= 0:
            index, prefix = raw[2 * at + 1], 1
            while opcodes[at - prefix] == EXTENDED_ARG:
                index |= raw[2 * (at - prefix) + 1] << 8 * prefix
                prefix += 1
            found.add(code.co_names[index >> 1 if operation == _LOAD_GLOBAL else index])
            at = opcodes.find(operation, at + 1)
    return found


def uses(code: CodeType, operations: bytes) -> bool:
    opcodes = code.co_code[::2]
    return any(operation in opcodes for operation in operations)


def is_instant(code: CodeType) -> bool:
    """Whether it only names constants and functions, and so can neither hang nor crash."""
    return not code.co_code[::2].translate(None, _INSTANT)


def inner(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if type(constant) is CodeType:
            yield constant
            yield from inner(constant)


def moved(code: CodeType, lines: int) -> CodeType:
    """The same code, this many lines further down its file."""
    constants = [moved(value, lines) if type(value) is CodeType else value for value in code.co_consts]
    return code.replace(co_firstlineno=code.co_firstlineno + lines, co_consts=tuple(constants))
