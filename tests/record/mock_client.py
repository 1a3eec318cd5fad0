"""Programs for mock_device.c. The argument names the function to run."""

import ctypes
import fcntl
import os
import signal
import struct
import sys
import tempfile
import threading

MAP, UNMAP, CLEAR, REPLACE = 1, 2, 3, 4
GFX, COMPUTE, SDMA, VCN = 0, 1, 2, 6
PRT, NO_CPU_ACCESS = 1 << 4, 1 << 1
IB, DATA = 0xFFFF800000100000, 0x200000


def set_user_data(value):
    return [0xC0017600, 0x240, value]


def call_ib(address, dword_count=3):
    return [0xC0023F00, address & 0xFFFFFFFF, address >> 32, dword_count]


class Device:
    def __init__(self):
        self.file = tempfile.TemporaryFile()
        self.file.truncate(256 << 20)
        self.descriptor = self.file.fileno()
        self.ib = self.create_buffer(IB)

    def call(self, number, payload, request_type="d"):
        payload = bytearray(payload)
        request = 3 << 30 | len(payload) << 16 | ord(request_type) << 8 | number
        while True:
            try:
                fcntl.ioctl(self.descriptor, request, payload)
                return payload
            except InterruptedError:
                continue

    def map_range(self, operation, address, size, handle=0, offset=0, flags=0):
        self.call(0x48, struct.pack("<4I3Q", handle, 0, operation, flags, address, offset, size))

    def create_buffer(self, address=None, size=0x4000, flags=0):
        (handle,) = struct.unpack_from("<I", self.call(0x40, struct.pack("<4Q", size, 0, 2, flags)))
        if address:
            self.map_range(MAP, address, size, handle)
        return handle

    def write_dwords(self, handle, words, offset=0):
        os.pwrite(self.descriptor, struct.pack(f"<{len(words)}I", *words), (handle << 20) + offset)

    def submit(self, words, ip_type=GFX, offset=0):
        self.write_dwords(self.ib, words, offset)
        ib = (ctypes.c_uint64 * 4)(0, IB + offset, ip_type << 32 | 4 * len(words), 0)
        chunk = (ctypes.c_uint64 * 2)(8 << 32 | 1, ctypes.addressof(ib))
        chunks = ctypes.c_uint64(ctypes.addressof(chunk))
        self.call(0x44, struct.pack("<4IQ", 1, 0, 1, 0, ctypes.addressof(chunks)))


def reuse_address(device):
    for value in (1, 2, 3):
        handle = device.create_buffer(DATA)
        device.write_dwords(handle, set_user_data(value) + [0x5EC2E7])
        device.submit(call_ib(DATA))
        if value == 1:
            device.map_range(UNMAP, DATA, 0, handle)
        else:
            device.call(0x09, struct.pack("<2I", handle, 0))
    device.submit(call_ib(DATA))


def bind_sparse_ranges(device):
    handle = device.create_buffer()
    for page in range(4):
        device.write_dwords(handle, set_user_data(page + 1), page << 12)
    device.map_range(MAP, DATA, 0x10000, flags=PRT)
    device.map_range(REPLACE, DATA + 0x4000, 0x3000, handle, offset=0x1000)
    device.map_range(REPLACE, DATA + 0x5000, 0x1000, handle)
    device.submit([word for page in (4, 5, 6) for word in call_ib(DATA + (page << 12))])
    device.map_range(CLEAR, DATA, 0x6000)
    device.write_dwords(handle, set_user_data(5), 0x3000)
    device.submit([word for page in (4, 5, 6) for word in call_ib(DATA + (page << 12))])


def use_two_devices(device):
    other = Device()
    handles = {owner: owner.create_buffer(DATA) for owner in (device, other)}
    device.descriptor = os.dup(device.descriptor)
    for value, owner in enumerate((device, other, device), 1):
        owner.write_dwords(handles[owner], set_user_data(value))
        owner.submit(call_ib(DATA))


def use_threads_and_processes(device):
    def submit_values(device, first):
        for value in range(first, first + 20):
            device.submit(set_user_data(value), offset=first * 16)

    device.submit(set_user_data(0))
    if os.fork() == 0:
        submit_values(Device(), 61)
        os._exit(0)
    for first in (1, 21, 41):
        threading.Thread(target=submit_values, args=(device, first)).start()
    os.wait()


def upload_in_earlier_submission(device):
    device.write_dwords(device.create_buffer(0x300000), set_user_data(1))
    destination = device.create_buffer(DATA)
    device.submit([0xC0055000, 0, 0x300000, 0, DATA, 0, 12])
    device.submit(call_ib(DATA))
    device.write_dwords(destination, set_user_data(0))
    device.submit(call_ib(DATA))


def use_every_engine(device):
    for ip_type in (GFX, COMPUTE):
        device.submit(set_user_data(1), ip_type)
    for ip_type in (SDMA, VCN):
        device.submit([0] * 8, ip_type)


def kill_program(device):
    device.submit(set_user_data(1))
    os.kill(os.getpid(), signal.SIGKILL)


def terminate_recorder(device):
    device.submit(set_user_data(1))
    os.kill(os.getppid(), signal.SIGTERM)
    signal.pause()


def create_user_queue(device):
    device.submit(set_user_data(1))
    device.call(0x56, bytes(72))


def create_kfd_queue(device):
    device.submit(set_user_data(1))
    device.call(0x02, bytes(88), "K")


def call_unmappable_buffer(device):
    device.create_buffer(DATA, flags=NO_CPU_ACCESS)
    device.submit(set_user_data(1) + call_ib(DATA))


if __name__ == "__main__":
    main_device = Device()
    globals()[sys.argv[1]](main_device)
