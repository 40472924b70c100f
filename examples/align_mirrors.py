"""Couple a laser into a fibre by turning four mirror mounts, through PyVISA.

The instrument is simulated here, behind a real SCPI socket. For a real one, pass its VISA address and change the
two commands in `align_mirrors`.
"""

import argparse
import math
import random
import socketserver
import threading

import pyvisa
from pyvisa.resources import MessageBasedResource

from grape_client import Client

AXES = ("near_x", "near_y", "far_x", "far_y")


class SimulatedBench(socketserver.StreamRequestHandler):
    """Two mirrors set the beam's position and angle, and the power meter has some noise."""

    def handle(self) -> None:
        """Answer the SCPI commands of one connection."""
        volts, rng = dict.fromkeys(AXES, 0.0), random.Random(0)
        for line in self.rfile:
            match line.decode().split():
                case ["PIEZO", axis, setting]:
                    volts[axis] = float(setting)
                case ["MEAS:POW?"]:
                    pairs = [(volts["near_x"] - 43, volts["far_x"] - 30), (volts["near_y"] - 29, volts["far_y"] - 41)]
                    misalignment = sum((near + far) ** 2 + (2 * near + far) ** 2 for near, far in pairs)
                    self.wfile.write(f"{10 * math.exp(-misalignment / 200) + rng.gauss(0, 0.02):.4f}\n".encode())


def start_simulated_bench() -> str:
    """Serve a `SimulatedBench` from a thread, and return its VISA address."""
    server = socketserver.TCPServer(("127.0.0.1", 0), SimulatedBench)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"TCPIP::127.0.0.1::{server.server_address[1]}::SOCKET"


def align_mirrors(address: str | None, url: str | None, budget: int) -> None:
    """Maximize the power at the instrument `address` in `budget` trials, and print it."""
    bench = pyvisa.ResourceManager("" if address else "@py").open_resource(address or start_simulated_bench())
    assert isinstance(bench, MessageBasedResource)
    bench.read_termination = bench.write_termination = "\n"

    def measure_milliwatts(volts: dict[str, float]) -> float:
        for axis, setting in volts.items():
            bench.write(f"PIEZO {axis} {setting}")
        return float(bench.query("MEAS:POW?"))

    # The mounts take steps of 10 mV, must not jump, and the beam must not be lost by a wide search.
    mounts = [{"name": axis, "low": 0, "high": 75, "step": 0.01, "max_move": 5} for axis in AXES]
    study = Client(url).create_study("fibre", direction="maximize", budget=budget, parameters=mounts, explore=False)
    recommendation = study.optimize(measure_milliwatts, progress=True)
    print(f"{measure_milliwatts(recommendation['params']):.2f} mW at {recommendation['params']}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("address", nargs="?", help="by default, a simulated instrument")
    parser.add_argument("--url")
    parser.add_argument("--budget", type=int, default=80)
    align_mirrors(**vars(parser.parse_args()))
