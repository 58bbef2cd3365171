"""The name that Spark gives a result that has no AS."""

from sqlglot import exp

_SIGNS: dict[type, str] = {
    exp.Add: "+", exp.Sub: "-", exp.Mul: "*", exp.Div: "/", exp.Mod: "%", exp.IntDiv: "div", exp.EQ: "=", exp.LT: "<",
    exp.LTE: "<=", exp.GT: ">", exp.GTE: ">=", exp.NullSafeEQ: "<=>", exp.And: "AND", exp.Or: "OR",
}  # fmt: skip


def result_name(node: exp.Expr) -> str:
    """Spark's own for columns, calls and operators. Rarer syntax is named by its text."""
    node = node.unnest() if isinstance(node, exp.Paren) else node
    if isinstance(node, exp.Alias | exp.Column | exp.Dot):
        return node.output_name
    if isinstance(node, exp.Cast) and isinstance(node.this, exp.Column):
        return node.this.name
    return _written(node) if sum(1 for _ in node.walk()) < 100 else node.sql("spark", normalize_functions="lower")


def _written(node: exp.Expr) -> str:
    if isinstance(node, exp.Literal | exp.Column):
        return node.name
    if isinstance(node, exp.Star):
        return "1"
    if isinstance(node, exp.Paren):
        return _written(node.this)
    if isinstance(node, exp.Neg):
        return f"-{node.this.name}" if node.this.is_number else f"(- {_written(node.this)})"
    if isinstance(node, exp.Anonymous | exp.Distinct):
        parts = ", ".join(map(_written, node.expressions))
        return f"DISTINCT {parts}" if isinstance(node, exp.Distinct) else f"{node.name.lower()}({parts})"
    if sign := _SIGNS.get(type(node)):
        return f"({_written(node.this)} {sign} {_written(node.expression)})"
    return node.sql("spark", normalize_functions="lower")
