#!/usr/bin/python3
"""Print a program that calls each built-in overload that clang's OpenCL header declares.

    builtin_calls.py CL3.0

The program builds only if each call resolves and has the declared type.
"""

import re
import subprocess
import sys

ATTRIBUTE = re.compile(r"__attribute__\s*\(\((?:[^()]|\([^()]*\))*\)\)")
PROTOTYPE = re.compile(r"\s*([\w\s*]+?)\s*\b(\w+)\s*\(([\w\s*,]*)\)\s*")
WORD = re.compile(r"\w+|\*")
QUALIFIER = re.compile(r"const|volatile|unsigned|(__)?(global|local|constant|private|generic"
                       r"|read_only|write_only|read_write)")
# What belongs to features that oclemu does not claim.
UNCLAIMED = re.compile(r"depth_t|msaa|mip_levels|_image\w+\(([^,]*,){3}|avc_|_ime_")
# A slip in the header: the extension allows no write to such an image.
MISDECLARED = re.compile(r"block_write\w*\(\s*(__)?read_only")


def declarations(version: str) -> list[str]:
    command = ["clang-15", "-x", "cl", "-target", "spir64", f"-cl-std={version}", "-cl-no-stdinc"]
    command += ["-include", "opencl-c.h", "-E", "-P", "/dev/null"]
    header = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    header = re.sub(r"^#.*", "", ATTRIBUTE.sub("", header), flags=re.MULTILINE)
    return [" ".join(declaration.split()) for declaration in header.split(";")]


def type_of(parameter: str) -> str:
    """The parameter without its name, if it has one."""
    words = WORD.findall(parameter)
    has_name = words[-1] != "*" and not all(QUALIFIER.fullmatch(word) for word in words[:-1])
    return " ".join(words[:-1] if has_name else words)


def caller(number: int, returns: str, name: str, parameters: str) -> str:
    types = [type_of(text) for text in parameters.split(",") if text.strip() not in ("", "void")]
    declared = ", ".join(f"{ty} a{index}" for index, ty in enumerate(types)) or "void"
    call = f"{name}({', '.join(f'a{index}' for index in range(len(types)))})"
    agrees = f"__builtin_types_compatible_p(__typeof__({call}), {returns})"
    return f'void call{number}({declared}) {{ _Static_assert({agrees}, "{name}"); }}'


def main() -> None:
    print("#pragma OPENCL EXTENSION cl_khr_fp16 : enable")
    version = sys.argv[1]
    for number, declaration in enumerate(declarations(version)):
        prototype = PROTOTYPE.fullmatch(declaration)
        if prototype and not UNCLAIMED.search(declaration) and not MISDECLARED.search(declaration):
            print(caller(number, *prototype.groups()))


if __name__ == "__main__":
    main()
