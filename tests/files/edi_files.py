"""EDI files of known ground."""

import numpy as np

FREQUENCY_HZ = np.logspace(3, -2, 16)
# One degree of latitude and of longitude at the equator, on WGS 84.
NORTH_M, EAST_M = 110574.3, 111319.5


def tensor(frequency_hz, tm_ohm_m, te_ohm_m, turn_deg):
    """In (mV/km)/nT, with phases of 50° and 30°, seen from axes turned clockwise from the TM direction."""
    tm = np.sqrt(5 * frequency_hz * tm_ohm_m) * np.exp(1j * np.radians(50))
    te = np.sqrt(5 * frequency_hz * te_ohm_m) * np.exp(1j * np.radians(30))
    c, s = np.cos(np.radians(turn_deg)), np.sin(np.radians(turn_deg))
    return {
        "XX": (tm - te) * c * s,
        "XY": tm * c * c + te * s * s,
        "YX": -te * c * c - tm * s * s,
        "YY": (te - tm) * c * s,
    }


def write_edi(path, latitude, longitude, blocks, header=""):
    data = "".join(
        f">{name} // {len(values)}\n{' '.join(f'{value:.6E}' for value in values)}\n"
        for name, values in blocks.items()
    )
    path.write_text(
        f">HEAD\nDATAID={path.stem}\nLAT={latitude}\nLONG={longitude}\nEMPTY=1.0E+32\n{header}\n>INFO\n\n"
        f">=DEFINEMEAS\nMAXCHAN=4\n\n>=MTSECT\nSECTID={path.stem}\nNFREQ={len(blocks['FREQ'])}\n\n{data}>END\n"
    )
    return path


def impedance_blocks(tm_ohm_m, line_deg=90, axes_deg=0, frequency_hz=FREQUENCY_HZ):
    blocks = {"FREQ": frequency_hz, "ZROT": axes_deg + 0 * frequency_hz}
    for name, values in tensor(frequency_hz, tm_ohm_m, 300, axes_deg - line_deg).items():
        blocks |= {f"Z{name}R": values.real, f"Z{name}I": values.imag}
    return blocks


def write_profile(folder, line_deg=60, axes_deg=0, frequency_hz=FREQUENCY_HZ):
    """Stations out of order at 0, 1, 2.5 and 4 km, where TM reads 10 Ωm more for each kilometre."""
    north, east = np.cos(np.radians(line_deg)) / NORTH_M, np.sin(np.radians(line_deg)) / EAST_M
    return [
        write_edi(
            folder / f"station{index}.edi",
            f"{0.1 + x_m * north:.8f}",
            f"{20 + x_m * east:.8f}",
            impedance_blocks(50 + x_m / 100, line_deg, axes_deg, frequency_hz),
        )
        for index, x_m in enumerate([2500, 0, 4000, 1000])
    ]


def write_spectra(path, channels):
    """Cross-powers at 10 Hz of random magnetic fields over 10 Ωm, in axes along the TM direction."""
    impedance = tensor(10.0, 10, 300, 0)
    hx, hy, hz = np.random.default_rng(0).normal(size=(3, 50, 2)) @ [1, 1j]
    fields = {"HX": hx, "HY": hy, "HZ": hz, "EX": impedance["XY"] * hy, "EY": impedance["YX"] * hx}
    series = np.array([fields[kind[-2:]] for kind in channels])
    power = series @ series.conj().T
    packed = np.tril(power.real) - np.triu(power.imag, 1)
    sensors = "".join(
        f">{kind[-2]}MEAS ID={index}.001 CHTYPE={kind}\n" for index, kind in enumerate(channels)
    )
    ids = " ".join(f"{index}.001" for index in range(len(channels)))
    path.write_text(
        f">HEAD\nLAT=1\nLONG=1\n>=DEFINEMEAS\n{sensors}>=SPECTRASECT\nNCHAN={len(channels)}\n//{len(channels)}\n{ids}\n"
        f">SPECTRA FREQ=10 ROTSPEC=0 //{packed.size}\n{' '.join(map(str, packed.ravel()))}\n>END\n"
    )
    return path
