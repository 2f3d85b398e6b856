"""A script that runs LLVM's passes from standard input to standard output. LLVM aborts on IR that it dislikes, so it
gets a process of its own. The first line lists the names to keep; all else is dropped unless those lead to it."""

import json
import sys

import llvmlite.binding as llvm


def simplified(text: str, kept: set[str]) -> str:
    module = llvm.parse_assembly(text)
    for each in (*module.functions, *module.global_variables):
        if not each.is_declaration and not each.name.startswith("llvm."):
            each.linkage = "external" if each.name in kept else "internal"
    llvm.initialize_native_target()
    machine = llvm.Target.from_default_triple().create_target_machine()
    passes = llvm.create_new_module_pass_manager()
    passes.add_global_dead_code_eliminate_pass()
    passes.add_always_inliner_pass()
    passes.add_sroa_pass()
    passes.add_global_dead_code_eliminate_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(0)))
    return str(module)


if __name__ == "__main__":
    names, _, given = sys.stdin.buffer.read().decode().partition("\n")
    sys.stdout.buffer.write(simplified(given, set(json.loads(names))).encode())
