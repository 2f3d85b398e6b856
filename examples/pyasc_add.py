"""z = x + y as a pyasc program, which would run on a device unchanged: `ascend-emu run examples/pyasc_add.py`."""

import asc
import numpy as np

CORES, TILE = 8, 2048


@asc.jit
def add_kernel(x: asc.GlobalAddress, y: asc.GlobalAddress, z: asc.GlobalAddress, tiles: int) -> None:
    first = asc.get_block_idx() * tiles * TILE
    x_gm = asc.GlobalTensor()
    y_gm = asc.GlobalTensor()
    z_gm = asc.GlobalTensor()
    x_gm.set_global_buffer(x + first)
    y_gm.set_global_buffer(y + first)
    z_gm.set_global_buffer(z + first)

    pipe = asc.TPipe()
    inputs = asc.TQue(asc.TPosition.VECIN, 1)
    outputs = asc.TQue(asc.TPosition.VECOUT, 1)
    pipe.init_buffer(inputs, 2, 2 * TILE * x.dtype.sizeof())
    pipe.init_buffer(outputs, 2, TILE * x.dtype.sizeof())

    for i in range(tiles):
        both = inputs.alloc_tensor(x.dtype)
        asc.data_copy(both, x_gm[i * TILE :], TILE)
        asc.data_copy(both[TILE:], y_gm[i * TILE :], TILE)
        inputs.enque(both)

        both = inputs.deque(x.dtype)
        total = outputs.alloc_tensor(x.dtype)
        asc.add(total, both, both[TILE:], TILE)
        outputs.enque(total)
        inputs.free_tensor(both)

        total = outputs.deque(x.dtype)
        asc.data_copy(z_gm[i * TILE :], total, TILE)
        outputs.free_tensor(total)


if __name__ == "__main__":
    x, y = np.random.default_rng(0).random((2, CORES * 4 * TILE), np.float32)
    z = np.zeros_like(x)
    add_kernel[CORES](x, y, z, 4)
    np.testing.assert_array_equal(z, x + y)
    print("z = x + y")
