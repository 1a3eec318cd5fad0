"""A synthetic hang in the kernel's devcoredump layout. Running it prints fixtures/hang's file."""

from dataclasses import dataclass, field

from capture_formats import NOP, format_devcoredump_ib, format_devcoredump_ring

FENCE_ADDRESS = 0x4010C0
IB_ADDRESS = 0xFFFF800000030000
JOB_DWORDS = 32  # dwords on the ring


def split_address(address: int) -> list[int]:
    return [address & 0xFFFFFFFF, address >> 32]


def make_wait(address: int, value: int) -> list[int]:
    return [0xC0053C00, 0x113, *split_address(address), value, 0xFFFFFFFF, 4]


def make_fence(value: int, address: int = FENCE_ADDRESS, interrupt: int = 2) -> list[int]:
    return [0xC0064900, 0x06603514, 1 << 29 | interrupt << 24, *split_address(address), value, 0, 0]


def call(address: int, dwords: int, vmid: int = 3) -> list[int]:
    return [0xC0023F00, *split_address(address), vmid << 24 | dwords]


def make_dispatch(shader: int) -> list[int]:
    return [0xC0027602, 0x20C, *split_address(shader >> 8), 0xC0031502, 64, 1, 1, 0x8045]


def make_copy(source: int, destination: int, size: int) -> list[int]:
    return [0xC0055000, 0xE0300000, *split_address(source), *split_address(destination), size]


# The copy overruns its 64 KiB destination.
IB = [
    *make_dispatch(0x800000100000),
    *make_copy(0x800000600000, 0x800000400000, 0x11000),
    *make_fence(1, 0x800000020000, interrupt=0),
    *make_wait(0x800000020000, 1),
    *make_dispatch(0x800000100800),
]


@dataclass
class Hang:
    """Four jobs with the fences 40 to 43. Each waits, calls its IB and signals; the third hangs."""

    ring: str = "gfx_0.0.0"
    version: str = "11.0.0"
    rotation: int = 0  # dwords by which the ring is rotated
    rptr: int = JOB_DWORDS
    hardware_rptr: int | None = 2 * JOB_DWORDS + 7
    fetched_count: int = 26
    ib: list[int] = field(default_factory=lambda: IB)
    fault: tuple[int, int] = (0x800000410000, 0x340C50)
    more: str = ""

    def make_ring_words(self) -> list[int]:
        words: list[int] = []
        for job in range(4):
            words += make_wait(FENCE_ADDRESS, 39 + job) + call(
                IB_ADDRESS + (job - 2) * 4096, len(IB)
            )
            words += make_fence(7, 0x402000, interrupt=0) + make_fence(40 + job) + [NOP] * 5
        words += [NOP] * (256 - len(words))
        return words[256 - self.rotation :] + words[: 256 - self.rotation]

    def format_registers(self) -> str:
        if self.hardware_rptr is None:
            return ""
        hardware_rptr = (self.hardware_rptr + self.rotation) % 256
        low, high = split_address(IB_ADDRESS & (1 << 48) - 1)
        if self.ring.startswith("gfx"):
            queues = {
                "IP: gfx_v11_0": {
                    "CP_RB_RPTR": hardware_rptr,
                    "CP_RB_WPTR": 0x5200 + 4 * JOB_DWORDS + self.rotation,
                    "CP_IB1_CMD_BUFSZ": len(IB),
                    "CP_IB1_BASE_LO": low,
                    "CP_IB1_BASE_HI": high,
                    "CP_IB1_BUFSZ": len(IB) - self.fetched_count,
                },
                "\nme 0, pipe 0, queue 0": {"CP_RB_RPTR": 0},
            }
        else:
            hung = {
                "CP_HQD_PQ_RPTR": hardware_rptr,
                "CP_HQD_IB_BASE_ADDR": low,
                "CP_HQD_IB_BASE_ADDR_HI": high,
                "CP_HQD_IB_RPTR": self.fetched_count,
                "CP_HQD_IB_CONTROL": 0x300000 | len(IB) - self.fetched_count,
                "CP_MEC_ME1_HEADER_DUMP": 0xC0053C00,
            }
            queues = {
                "mec 0, pipe 0, queue 1": {"CP_HQD_PQ_RPTR": 3},
                "mec 0, pipe 2, queue 1": hung,
                "xcc:0 mec:0, pipe:2, queue:1": {"CP_HQD_PQ_RPTR": 3},
                "xcc:5 mec:0, pipe:2, queue:1": hung,
            }
        return "IP Dump\n" + "".join(
            f"{title}\n" + "".join(f"reg{name:<47} \t 0x{n:08x}\n" for name, n in values.items())
            for title, values in queues.items()
        )

    def __str__(self) -> str:
        kind = {"gfx": 0, "com": 1, "vcn": 6}[self.ring[:3]]
        wptr = 0x5200 + 4 * JOB_DWORDS + self.rotation
        return (
            "**** AMDGPU Device Coredump ****\nversion: 1\nkernel: synthetic\nmodule: amdgpu\n"
            "time: 812.000000000\npasid: 32770\nvmid: 3\n"
            "process_name: demo TGID: 4242 thread: demo:cs0 PID: 4250\n\n"
            f"HW IP Version Information\nHWIP: GC[1][0]: v{self.version}.0.0\n\n"
            f"Ring timed out details\nIP Type: {kind} Ring Name: {self.ring}\n\n"
            "[gfxhub] Page fault observed\n"
            f"Faulty page starting at address: 0x{self.fault[0]:016x}\n"
            f"Protection fault status register: {self.fault[1]:#x}\n\n"
            f"{self.format_registers()}\nRing buffer information\n"
            + format_devcoredump_ring(
                self.ring, self.make_ring_words(), (self.rptr + self.rotation) % 256, wptr
            )
            + format_devcoredump_ib(0, IB_ADDRESS, self.ib, len(IB))
            + self.more
        )


if __name__ == "__main__":
    print(Hang(), end="")
