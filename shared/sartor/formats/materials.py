"""The files that an OBJ names. The SDK uses this too, so it imports no numpy."""

import re

_OPTION = r"-(?:[ost]|mm)(?:\s+[-+.\d]+)+\s+|-\w+\s+\S+\s+"


def material_files(obj: bytes) -> list[str]:
    names = re.findall(rb"mtllib[ \t]+([^\r\n]*\S)", obj[:65536])
    return [name.decode(errors="replace") for name in names]


def textures_of(mtl: bytes) -> dict[str, str]:
    """The name of each material's colour texture."""
    textures, material = {}, ""
    for keyword, rest in re.findall(r"^[ \t]*(newmtl|map_Kd)[ \t]+(.*\S)", mtl.decode("utf-8-sig", "replace"), re.M):
        if keyword == "newmtl":
            material = rest
        else:
            textures[material] = re.sub(f"^(?:{_OPTION})*", "", rest)
    return textures
