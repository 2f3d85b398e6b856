"""Reads LLVM's textual IR: types, functions, their control flow and their debug information. It needs no LLVM."""

from ascend_emu.ir.code import Block, Constant, Function, Global, Instruction, Local, Parameter, Value
from ascend_emu.ir.module import GlobalVariable, Module, read
from ascend_emu.ir.syntax import Unreadable
from ascend_emu.ir.types import Type
