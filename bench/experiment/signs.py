"""What a piece of Python uses."""

import ast
import builtins


def signs_in(module):
    """What the code uses, with imports resolved.

    That is each dotted name (`time.time`), its last part (`.time`), a call's first string
    (`hashlib.new(md5)`), a constant keyword (`shell=True`), `set` for a set display, and
    `<recursion>`.
    """
    reader = _Reader(module)
    reader.visit(module)
    return reader.signs


class _Reader(ast.NodeVisitor):
    def __init__(self, module):
        self.signs, self.enclosing = set(), []
        self.variables, self.imported, self.starred = set(), {}, []
        for node in ast.walk(module):
            match node:
                case ast.Import(names):
                    self.imported |= {each.asname: each.name for each in names if each.asname}
                case ast.ImportFrom(source, [ast.alias("*")]):
                    self.starred.append(source)
                case ast.ImportFrom(source, names):
                    self.imported |= {n.asname or n.name: f"{source}.{n.name}" for n in names}
                case ast.Name(name, ast.Store()) | ast.arg(name):
                    self.variables.add(name)

    def dotted(self, node):
        match node:
            case ast.Name(name) if name in self.imported or name not in self.variables:
                return self.imported.get(name, name)
            case ast.Attribute(value, attribute) if owner := self.dotted(value):
                return f"{owner}.{attribute}"
        return None

    def visit(self, node):
        match node:
            case ast.Name() | ast.Attribute() if name := self.dotted(node):
                self.signs |= {name.removeprefix("builtins."), f".{name.rpartition('.')[2]}"}
                if name.partition(".")[0] not in vars(builtins):
                    self.signs |= {f"{source}.{name}" for source in self.starred}
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                self.enclosing.append(node.name)
                self.visit_all(node.args.defaults + node.body)  # Annotations use nothing.
                self.enclosing.pop()
            case ast.AnnAssign(value=value):
                self.visit_all([value] if value else [])
            case ast.Call(ast.Name("isinstance"), arguments):
                self.visit_all(arguments[:1])
            case _:
                self.signs |= self.shapes(node)
                self.generic_visit(node)

    def visit_all(self, nodes):
        for node in nodes:
            self.visit(node)

    def shapes(self, node):
        match node:
            case ast.Attribute(attr=attribute):
                return {f".{attribute}"}
            case ast.Set() | ast.SetComp():
                return {"set"}
            case ast.keyword(name, ast.Constant(value)):
                return {f"{name}={value}"}
            case ast.Call(ast.Name(name)) if name in self.enclosing:
                return {"<recursion>"}
            case ast.Call(function, [ast.Constant(str(first)), *_]):
                return {f"{self.dotted(function)}({first.lower()})"}
        return set()
