"""Steps the gas solver through ctypes, and sees its density in NumPy without a copy.

make shared && python3 examples/python/smoke.py build/libfx.so
"""

import ctypes as c
import sys
from collections.abc import Callable

import numpy as np

FX_STORAGE_DENSE = 1
CELL = 0.06  # m


def struct(**fields: type) -> type[c.Structure]:
    return type("struct", (c.Structure,), {"_fields_": list(fields.items())})


# A struct that fx fills in is mirrored only as far as we touch it, and `rest` leaves room for its other fields.
Rest = c.c_double * 512
Vec3 = struct(x=c.c_float, y=c.c_float, z=c.c_float)
Cells = struct(lo=c.c_int32 * 3, hi=c.c_int32 * 3)
Domain = struct(origin=c.c_double * 3, cell_size=c.c_float, cells=Cells, walls=c.c_uint32)
GasDesc = struct(cookie=c.c_uint32, domain=Domain, storage=c.c_int, rest=Rest)
Block = struct(data=c.POINTER(c.c_float), stride=c.c_ssize_t * 3, channel=c.c_ssize_t, cells=Cells, rest=Rest)
Error = struct(status=c.c_int, text=c.c_char * 512, rest=Rest)

fx = c.CDLL(sys.argv[1] if len(sys.argv) > 1 else "build/libfx.so")
fx.fx_gas_defaults.restype = GasDesc
fx.fx_domain_box.restype = Domain
fx.fx_gas_field.restype = c.c_void_p
fx.fx_grid_block.restype = Block


def call(function: Callable[..., int], *arguments: object) -> None:
    error = Error()
    if function(*arguments, c.byref(error)):
        raise RuntimeError(error.text.decode())


def view(gas: c.c_void_p, name: bytes) -> np.ndarray:
    """The solver's own memory as [z, y, x], to read or write until the next step."""
    block = fx.fx_grid_block(c.c_void_p(fx.fx_gas_field(gas, name)), c.c_size_t(0))
    shape = [hi - lo for lo, hi in zip(block.cells.lo, block.cells.hi)]
    first = np.ctypeslib.as_array(block.data, (1,))
    return np.lib.stride_tricks.as_strided(first, shape[::-1], [4 * step for step in block.stride][::-1])


def main() -> None:
    desc = fx.fx_gas_defaults()
    desc.domain = fx.fx_domain_box(Vec3(0, 0, 0), Vec3(2, 3, 2), c.c_float(CELL))
    desc.storage = FX_STORAGE_DENSE  # each field is one array
    gas = c.c_void_p()
    call(fx.fx_gas_create, c.byref(desc), c.byref(gas))

    puff = np.s_[13:21, 8:16, 13:21]
    view(gas, b"density")[puff] = 1  # kg/m^3
    view(gas, b"temperature")[puff] = 300  # K above the air
    for frame in range(1, 25):
        call(fx.fx_gas_step, gas, None, c.c_float(1 / 24), None)
        layers = view(gas, b"density").sum(axis=(0, 2))
        height = np.average(np.arange(len(layers)) + 0.5, weights=layers) * CELL
        print(f"frame {frame}: {layers.sum() * CELL**3:.3f} kg at {height:.2f} m")
    fx.fx_gas_destroy(gas)


if __name__ == "__main__":
    main()
