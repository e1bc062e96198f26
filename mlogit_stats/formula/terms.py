"""A formula's sides and their terms. R's operators are rewritten for patsy, which expands them."""

import ast
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby

from patsy import ModelDesc

from mlogit_stats.errors import FormulaError, suggestion
from mlogit_stats.formula.limits import MAX_DEPTH, MAX_TERMS
from mlogit_stats.formula.syntax import (
    called,
    check_depth,
    error_at,
    parse,
    quote,
    source,
    tokenize,
)

_NOTHING = "(nothing - nothing)"
_TOO_MANY = f"This expands to more than {MAX_TERMS:,} terms. Use fewer variables or interactions."


@dataclass(frozen=True)
class Outline:
    """A right-hand side as names of factors, before any data is seen."""

    text: str
    intercept: bool
    terms: tuple[tuple[str, ...], ...]
    offsets: tuple[str, ...]
    groups: tuple[str, ...]

    @property
    def factors(self) -> list[str]:
        in_terms = (name for term in self.terms for name in term)
        return list(dict.fromkeys([*in_terms, *self.offsets, *self.groups]))


def split_formula(formula: str) -> tuple[str, str]:
    """The text on each side of `~`. Without one, it is all a right-hand side."""
    if not isinstance(formula, str):
        raise FormulaError(f"A formula is text such as 'y ~ x', not {type(formula).__name__}.")
    return _split(formula)


@lru_cache(maxsize=256)
def _split(formula: str) -> tuple[str, str]:
    for token in tokenize(formula):
        if token.text == "~":
            return formula[: token.start].strip(), formula[token.end :].strip()
    return "", formula.strip()


def has_dot(text: str) -> bool:
    return "." in text and any(token.text == "." for token in tokenize(text))


def replace_dot(text: str, summands: str) -> str:
    """Write `summands` wherever `.` stands for terms, in brackets where they are needed."""
    tokens = list(tokenize(text))
    pieces, copied, in_call = [], 0, [False]
    for before, token, after in zip([None, *tokens], tokens, [*tokens[1:], None], strict=False):
        if token.text == "(":
            in_call.append(in_call[-1] or (before is not None and before.kind != "symbol"))
        elif token.text == ")" and len(in_call) > 1:
            in_call.pop()
        elif token.text == "." and not in_call[-1]:
            bare = (not before or before.text in "+(") and (not after or after.text in "+-)")
            pieces += [text[copied : token.start], summands if bare else f"({summands})"]
            copied = token.end
    return "".join([*pieces, text[copied:]])


@lru_cache(maxsize=256)
def outline_side(text: str) -> tuple[Outline, Mapping[str, str]]:
    """Expand a right-hand side. Also gives the spelling of every factor that it mentions."""
    writer = _PatsyWriter(text)
    code, _ = writer.write(parse(text), adding=True)
    names = list(writer.spellings)
    expanded = (
        sorted(int(factor.code[1:]) for factor in term.factors)
        for term in ModelDesc.from_formula(f"0 + {code}").rhs_termlist
    )
    terms, offsets, groups = [], [], []
    for numbers in sorted(expanded, key=len):
        term = tuple(names[number] for number in numbers)
        if len(term) > 1 and (special := {*term} & (writer.offsets | writer.groups)):
            raise FormulaError(
                f"{min(special)!r} is an offset or a group, so it cannot be in an interaction."
            )
        if term[0] in writer.offsets:
            offsets.append(term[0])
        elif term[0] in writer.groups:
            groups.append(term[0])
        else:
            terms.append(term)
    outline = Outline(text, writer.intercept, tuple(terms), tuple(offsets), tuple(groups))
    return outline, writer.spellings


def update_formula(response_text: str, side_text: str, change: str) -> str:
    """Apply a change such as ``". ~ . - x"`` to a formula, as R's `update` does."""
    left, right = split_formula(change)
    for token in reversed(list(tokenize(left))):
        if token.text == ".":
            left = left[: token.start] + response_text + left[token.end :]
    outline, spellings = outline_side(replace_dot(right, side_text))
    known = outline_side(side_text)[1]
    for name in spellings:
        if name not in known and name not in outline.factors:
            raise FormulaError(f"The model has no {name!r} to remove. {suggestion(name, known)}")
    summands = [":".join(spellings[name] for name in term) for term in outline.terms]
    summands += [spellings[name] for name in outline.offsets]
    summands += [f"(1 | {spellings[name]})" for name in outline.groups]
    right = " + ".join(summands or ["1"]) + ("" if outline.intercept else " - 1")
    return f"{left or response_text} ~ {right}"


def sum_of_columns(names: Iterable[str]) -> str:
    return " + ".join(map(quote, names))


def _balanced_sum(codes: Sequence[str]) -> str:
    """Patsy recurses once for each `+`, so a long sum is bracketed into halves."""
    if len(codes) == 1:
        return codes[0]
    half = len(codes) // 2
    return f"({_balanced_sum(codes[:half])} + {_balanced_sum(codes[half:])})"


class _PatsyWriter:
    """Writes a tree as a patsy formula over the placeholders f0, f1, ..."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.intercept = True
        self.spellings: dict[str, str] = {}
        self.offsets: set[str] = set()
        self.groups: set[str] = set()
        self.placeholders: dict[tuple[bool, str], str] = {}
        self.depth = 0

    def fail(self, message: str, node: ast.expr) -> FormulaError:
        return error_at(message, self.text, node.col_offset, node.end_col_offset or 0)

    def write(self, node: ast.expr, adding: bool) -> tuple[str, int]:
        """Patsy's code for a node, and a bound on the number of terms that it expands to."""
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise self.fail(f"The formula is nested more than {MAX_DEPTH} deep.", node)
        code, size = self.translate(node, adding)
        self.depth -= 1
        size = min(size, 2 ** min(len(self.spellings), 60))
        if size > MAX_TERMS:
            raise self.fail(_TOO_MANY, node)
        return code, size

    def translate(self, node: ast.expr, adding: bool) -> tuple[str, int]:
        match node:
            case ast.BinOp(op=ast.Add() | ast.Sub()):
                return self.sum(node, adding)
            case ast.UnaryOp(ast.UAdd(), operand):
                return self.write(operand, adding)
            case ast.UnaryOp(ast.USub(), operand):
                self.write(operand, not adding)
                return _NOTHING, 0
            case ast.Constant(value) if value in (0, 1):
                self.intercept = bool(value) == adding
                return _NOTHING, 0
            case ast.BinOp(left, ast.Mult(), right):
                return self.product("*", left, right, adding)
            case ast.BinOp(left, ast.Div(), right):
                return self.product("/", left, right, adding)
            case ast.Call(ast.Name(":" | "%in%" as symbol), [left, right]):
                return self.product(symbol, left, right, adding)
            case ast.BinOp(left, ast.Pow(), ast.Constant(int(power))) if power >= 1:
                code, size = self.write(left, adding)
                if size == 1 and power > 1:
                    spelling = source(node, self.text)
                    message = f"In a formula, ^ crosses terms. For a power, write I({spelling})."
                    raise self.fail(message, node)
                degrees = range(1, min(power, size, 20) + 1)
                return f"({code} ** {int(power)})", sum(math.comb(size, k) for k in degrees)
            case ast.BinOp(ast.Constant(1), ast.BitOr(), right) if self.is_bracketed(node):
                codes = [self.group(names) for names in self.nestings(right)]
                return _balanced_sum(codes), len(codes)
            case ast.BinOp(op=ast.BitOr()):
                message = "Only (1 | group) is supported. For a logical or, write I(a | b)."
                raise self.fail(message, node)
            case ast.Name() | ast.Call() | ast.Attribute() | ast.Subscript():
                return self.factor(node), 1
            case ast.Compare() | ast.BinOp(op=ast.BitAnd()) if self.is_bracketed(node):
                return self.factor(node), 1
            case ast.Constant(str(name)):
                raise self.fail(f"To name a column, use backticks: `{name}`.", node)
        raise self.fail("This is not a term. Put arithmetic and comparisons inside I(...).", node)

    def is_bracketed(self, node: ast.expr) -> bool:
        before, after = self.text[: node.col_offset], self.text[node.end_col_offset :]
        return before.rstrip().endswith("(") and after.lstrip().startswith(")")

    def sum(self, node: ast.expr, adding: bool) -> tuple[str, int]:
        signed = []
        while isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
            signed.append((isinstance(node.op, ast.Add), node.right))
            node = node.left
        signed.append((True, node))
        code, size = _NOTHING, 0
        for run, (plus, summands) in enumerate(groupby(signed[::-1], key=lambda item: item[0])):
            if run > MAX_DEPTH:
                raise self.fail("Signs alternate too often. Put what is removed last.", node)
            written = [self.write(summand, adding == plus) for _, summand in summands]
            code += (" + " if plus else " - ") + _balanced_sum([each for each, _ in written])
            size += plus * sum(count for _, count in written)
        return f"({code})", size

    def product(
        self, symbol: str, left: ast.expr, right: ast.expr, adding: bool
    ) -> tuple[str, int]:
        for operand in (left, right):
            if isinstance(operand, ast.Constant | ast.UnaryOp):
                raise self.fail("This is not a term. Put arithmetic inside I(...).", operand)
        (first, m), (second, n) = self.write(left, adding), self.write(right, adding)
        if symbol == "%in%":
            terms = ModelDesc.from_formula(f"0 + {second}").rhs_termlist
            within = {factor.code for term in terms for factor in term.factors}
            if len(within) > MAX_DEPTH:
                raise self.fail("Too many variables follow %in%.", right)
            return f"({':'.join([first, *within])})", m
        return f"({first} {symbol} {second})", {"*": m + n + m * n, "/": m + n, ":": m * n}[symbol]

    def factor(self, node: ast.expr) -> str:
        check_depth(node, self.text)
        spelling = source(node, self.text)
        name = node.id if isinstance(node, ast.Name) and spelling[0] == "`" else spelling
        if called(node) == "offset":
            self.offsets.add(name)
        if isinstance(node, ast.Compare | ast.BinOp):
            spelling = f"({spelling})"
        return self.placeholder((False, ast.dump(node)), name, spelling)

    def nestings(self, node: ast.expr) -> list[list[str]]:
        """The columns of each group: `a/b` gives the groups `a` and `a:b`."""
        check_depth(node, self.text)
        match node:
            case ast.Name(name) | ast.Call(
                ast.Name("factor" | "as.factor" | "C"), [ast.Name(name)]
            ):
                return [[name]]
            case ast.Call(ast.Name(":"), [left, ast.Name(name)]):
                return [[*self.nestings(left)[-1], name]]
            case ast.BinOp(left, ast.Div(), ast.Name(name)):
                outer = self.nestings(left)
                return [*outer, [*outer[-1], name]]
        raise self.fail("A group is a column, or columns joined by : or /.", node)

    def group(self, columns: list[str]) -> str:
        name, spelling = ":".join(columns), ":".join(map(quote, columns))
        self.groups.add(name)
        return self.placeholder((True, spelling), name, spelling)

    def placeholder(self, key: tuple[bool, str], name: str, spelling: str) -> str:
        if key not in self.placeholders:
            if name in self.spellings:
                raise name_clash(name)
            self.placeholders[key] = f"f{len(self.spellings)}"
            self.spellings[name] = spelling
        return self.placeholders[key]


def name_clash(name: str) -> FormulaError:
    return FormulaError(
        f"{name!r} stands for two things in this model, such as a predictor and a group. "
        "Drop one, or give its column another name."
    )
