"""Reading a circuit from OpenQASM 3. Importing this takes a while, so it is done late."""

import io
from collections.abc import Sequence
from contextlib import redirect_stderr
from typing import Any

import openqasm3
from openqasm3 import ast
from openqasm3.parser import QASM3ParsingError
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter, ParameterExpression
from qiskit.exceptions import QiskitError
from qiskit_qasm3_import import ConversionError, types
from qiskit_qasm3_import.converter import ConvertVisitor
from qiskit_qasm3_import.exceptions import raise_from_node
from qiskit_qasm3_import.expression import ValueResolver

from qrc_hw.errors import InputError, check_integer
from qrc_hw.model.own_circuit.angles import FUNCTIONS, QISKIT_SPELLINGS

_MOST_BITS = 10_000


def read_qasm(text: str) -> tuple[QuantumCircuit, Sequence[Parameter]]:
    """The circuit, and its inputs in the order in which they are declared.

    Raises:
        InputError: with the line, if the text is not valid.
    """
    reader = _Reader()
    try:
        with redirect_stderr(io.StringIO()):  # the parser also prints what it raises
            program = openqasm3.parse(text)
        return reader.convert(program, source=text).circuit, reader.inputs
    except QASM3ParsingError as error:
        fault = next(iter(getattr(error.__cause__, "args", ())), None)
        token = getattr(fault, "offendingToken", None)
        where = f"line {token.line} cannot go on with {token.text!r}" if token else str(error)
        raise InputError(f"the circuit is not valid OpenQASM 3: {where}") from error
    except (ConversionError, QiskitError, ArithmeticError, LookupError, RuntimeError) as error:
        raise InputError(f"the circuit's OpenQASM cannot be read: {error}") from error
    except (AttributeError, TypeError) as error:  # as for a text without any statement
        raise InputError("the circuit is not valid OpenQASM 3") from error


class _Formulas(ValueResolver):
    """Qiskit's reader of values, with the functions and powers that it lacks."""

    def visit_FunctionCall(self, node: ast.FunctionCall) -> tuple[Any, types.Type]:
        name = QISKIT_SPELLINGS.get(node.name.name, node.name.name)
        arguments = [self._as_expression(each) for each in node.arguments]
        if name not in (*FUNCTIONS, "sqrt") or len(arguments) != 1:
            raise_from_node(node, f"there is no function {name} of so many arguments")
        (argument,) = arguments
        if name == "conj":
            return argument, types.Float()
        return argument**0.5 if name == "sqrt" else getattr(argument, name)(), types.Float()

    def visit_BinaryExpression(self, node: ast.BinaryExpression) -> tuple[Any, types.Type]:
        if node.op.name == "**":
            return self._as_expression(node.lhs) ** self._as_expression(node.rhs), types.Float()
        return super().visit_BinaryExpression(node)

    def visit_Identifier(self, node: ast.Identifier) -> tuple[Any, types.Type]:
        value, kind = super().visit_Identifier(node)
        # Qiskit's reader does not multiply two angles, which a gate's arguments are.
        return value, types.Float() if isinstance(kind, types.Angle) else kind

    def visit_IntegerLiteral(self, node: ast.IntegerLiteral) -> tuple[Any, types.Type]:
        return float(node.value), types.Float(const=True)  # so that 1/2 is not rounded to 0

    def _as_expression(self, node: ast.Expression) -> ParameterExpression:
        value, _ = self.visit(node)
        if isinstance(value, ParameterExpression):
            return value
        number = Parameter("number")
        return number.bind({number: value})


class _Reader(ConvertVisitor):
    """Qiskit's reader of programs, with any formula as an angle, and with limits on sizes."""

    def __init__(self) -> None:
        super().__init__()
        self.inputs: list[Parameter] = []
        self._n_bits = 0

    def _resolve_angle(self, node: ast.Expression, context: Any) -> Any:
        value, kind = _Formulas(context, strict=False).resolve(node)
        if not isinstance(kind, types.Float | types.Int | types.Uint):
            raise_from_node(node, "an angle must be a number")
        return value

    def visit_IODeclaration(self, node: ast.IODeclaration, context: Any) -> Any:
        name = node.identifier.name
        if context.symbol_table.get(name, node) is not None:
            raise_from_node(
                node, f"{name} is the name of a gate, or is taken; call the input otherwise"
            )
        context = super().visit_IODeclaration(node, context)
        self.inputs.append(context.symbol_table.get(name, node).data)
        return context

    def visit_QubitDeclaration(self, node: ast.QubitDeclaration, context: Any) -> Any:
        self._count(node.size, context)
        return super().visit_QubitDeclaration(node, context)

    def visit_ClassicalDeclaration(self, node: ast.ClassicalDeclaration, context: Any) -> Any:
        self._count(getattr(node.type, "size", None), context)
        return super().visit_ClassicalDeclaration(node, context)

    def _resolve_qarg(self, node: Any, context: Any) -> Any:
        if isinstance(node, ast.Identifier) and node.name.startswith("$"):
            raise ConversionError(f"{node.name} is a device's qubit; declare the circuit's own")
        return super()._resolve_qarg(node, context)

    def _count(self, size: ast.Expression | None, context: Any) -> None:
        self._n_bits += 1 if size is None else self._resolve_constant_int(size, context)
        check_integer("the number of a circuit's qubits and bits", self._n_bits, 1, _MOST_BITS)
