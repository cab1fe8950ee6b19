from base64 import b64encode

import numpy as np

from halocline.packing import pack


def test_the_decoder_reads_what_the_gateway_packs(tab):
    plain = {
        "whole": [
            sign * 2**power + less
            for power in (0, 5, 7, 8, 15, 16, 31, 32, 52)
            for sign in (1, -1)
            for less in (0, -1)
        ],
        "texts": ["Ω" * length for length in (0, 15, 16, 200, 33_000)],
        "long": list(range(20)),
        "wide": {str(number): None for number in range(20)},
        "others": [True, False, -0.1, [], {}],
    }
    dtypes = ("uint8", "int16", "int32", "int64", "float32", "float64")
    arrays = [np.arange(600).reshape(2, 300).astype(dtype) for dtype in dtypes]
    decode = """async (bytes) => {
      const { decode } = await import("/console/data/msgpack.js");
      const { plain, arrays } = decode(Uint8Array.from(atob(bytes), (byte) => byte.charCodeAt(0)).buffer);
      return [plain, arrays.map(({ shape, data }) => [shape, data[599]])];
    }"""
    decoded = tab.open("view=health").page.evaluate(
        decode, b64encode(pack({"plain": plain, "arrays": arrays})).decode()
    )
    assert decoded == [plain, [[[2, 300], 599 % 256], *[[[2, 300], 599]] * 5]]
