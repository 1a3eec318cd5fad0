"""pm4-events on CPU events, against libpfm4's vectors and against libpfm4 itself."""

import ctypes
import ctypes.util
import os
import random
import unittest
from collections import defaultdict
from collections.abc import Iterable

from support import needs_dependency, REFERENCE, run_tool, read_tsv

VECTORS = REFERENCE / "cpu-events"
ZEN2 = "amd64_fam17h_zen2"
KNL = "knl_unc_m2pcie"
ZEN2_DEFAULTS = ":k=1:u=1:e=0:i=0:c=0:h=0:g=0"


def run_with_stdin(*arguments: str, inputs: Iterable[str]) -> list[list[str]]:
    text = "".join(line + "\n" for line in inputs)
    result = run_tool("pm4-events", *arguments, "-", stdin=text.encode(), code=None)
    rows = [line.split("\t") for line in result.out.splitlines()]
    assert result.code == any(row[0] == "error" for row in rows), result.err
    return rows


class Vectors(unittest.TestCase):
    def test_libpfm4_vectors_in_both_directions(self) -> None:
        for pmu in (ZEN2, KNL):
            rows = read_tsv(VECTORS / f"{pmu}.tsv")
            for row, actual in zip(
                rows, run_with_stdin("encode", inputs=[r["event"] for r in rows]), strict=True
            ):
                self.assertEqual(actual[0], row["value"] if row["result"] == "ok" else "error", row)
                if row["canonical"] != "-":
                    self.assertEqual(actual[1], row["canonical"])
            valid_rows = [row for row in rows if row["result"] == "ok"]
            values = [row["value"] for row in valid_rows]
            names = [name for _, name in run_with_stdin("decode", pmu, inputs=values)]
            self.assertEqual([value for value, _ in run_with_stdin("encode", inputs=names)], values)
            for row, name in zip(valid_rows, names):
                if row["kind"] in ("event", "umask"):
                    self.assertEqual(name, row["canonical"])

    def test_p6_by_both_names(self) -> None:
        for row in read_tsv(VECTORS / "p6.tsv"):
            name = f"p6::{row['name']}:k=1:u=1:e=0:i=0:c={row['cmask']}"
            actual = run_with_stdin(
                "encode", "--chip", "P6", inputs=[row["name"], row["libpfm4_name"], name]
            )
            actual += run_with_stdin("decode", "p6", inputs=[row["value"]])
            self.assertEqual(actual, [[row["value"], name]] * 4)
        self.assertEqual(run_with_stdin("encode", inputs=["p6::L2_LD:M:E:u"])[0][0], "0x10c29")

    def test_xscale(self) -> None:
        rows = read_tsv(VECTORS / "xscale.tsv")
        for pmu in ("xscale1", "xscale2"):
            expected = [[hex(int(row["code"], 16)), f"{pmu}::{row['name']}"] for row in rows]
            for prefix in ("", "XSC1_", "xsc1_"):
                names = [f"{pmu}::{prefix}{row['name']}" for row in rows]
                self.assertEqual(run_with_stdin("encode", inputs=names), expected)
            self.assertEqual(
                run_with_stdin("decode", pmu, inputs=[row["code"] for row in rows]), expected
            )

    def test_every_event_and_mask_is_described(self) -> None:
        for pmu, count in ((ZEN2, 58), (KNL, 4), ("p6", 15), ("xscale1", 15), ("xscale2", 15)):
            events = run_tool("pm4-events", "list", pmu, "--json").records("event")
            self.assertEqual(len(events), count)
            for event in events:
                self.assertTrue(all(part["description"] for part in [event, *event["masks"]]))


class Request(ctypes.Structure):
    """pfm_pmu_encode_arg_t"""

    _fields_ = [
        ("codes", ctypes.POINTER(ctypes.c_uint64)),
        ("name", ctypes.POINTER(ctypes.c_char_p)),
        ("size", ctypes.c_size_t),
        ("count", ctypes.c_int),
        ("index", ctypes.c_int),
    ]


def make_random_event(generator: random.Random, masks: dict[str, list[str]]) -> str:
    event = generator.choice(sorted(masks))
    parts = generator.sample(masks[event], generator.randint(0, min(3, len(masks[event]))))
    for letter in generator.sample("ukeichgt", generator.choice((0, 0, 1, 2, 4))):
        values = ("=0", "=1", "=017", "=0x1F", "=255", "=256", "=+3", "=-0", "=-1", "=09", "")
        parts.append(
            letter
            + generator.choice(
                values if letter == "c" else ("", "", "", "=0", "=1", "=y", "=F", "=2", "=")
            )
        )
    if generator.random() < 0.15:
        parts.append(
            generator.choice(("0x0", "0X3c", "0x00ff", "0x100", "0x1=1", "u=0", "c=1", ""))
        )
    elif parts and generator.random() < 0.15:
        parts.append(generator.choice(parts))
    generator.shuffle(parts)
    text = event + "".join(generator.choice(":::.") + part for part in parts)
    if generator.random() < 0.15:
        index = generator.randrange(len(text) - 1)
        text = (
            text[:index] + generator.choice(("", ":", ".", "=", ",", "x", "0")) + text[index + 1 :]
        )
    return generator.choice((text, text, text.lower(), text.upper()))


@needs_dependency("libpfm4", ctypes.util.find_library("pfm"))
class Libpfm4Comparison(unittest.TestCase):
    def test_random_strings(self) -> None:
        os.environ["LIBPFM_ENCODE_INACTIVE"] = "1"
        libpfm = ctypes.CDLL(ctypes.util.find_library("pfm"))
        self.assertEqual(libpfm.pfm_initialize(), 0)
        masks: dict[str, list[str]] = defaultdict(list)
        for row in read_tsv(VECTORS / "event_tables.tsv"):
            masks[f"{row['pmu']}::{row['event']}"] += [row["umask"]] * (row["umask"] != "-")
        generator = random.Random(9)
        texts = [make_random_event(generator, masks) for _ in range(20000)]
        accepted = 0
        for text, actual in zip(texts, run_with_stdin("encode", inputs=texts), strict=True):
            value, name = ctypes.c_uint64(), ctypes.c_char_p()
            request = Request(ctypes.pointer(value), ctypes.pointer(name), 0, 1, 0)
            kernel_and_user, os_none = 0x9, 0
            if libpfm.pfm_get_os_event_encoding(
                text.encode(), kernel_and_user, os_none, ctypes.byref(request)
            ):
                self.assertEqual(actual[0], "error", text)
                continue
            accepted += 1
            self.assertEqual(actual, [hex(value.value), (name.value or b"").decode()], text)
        self.assertGreater(accepted, 5000)


class Commands(unittest.TestCase):
    def test_errors_name_the_token(self) -> None:
        for text, message in {
            "zen::X": "unknown PMU 'zen'",
            "RETIRED_UOPS": f"as in {ZEN2}::RETIRED_UOPS",
            f"{ZEN2}::RETIRED_UOP:u": "'RETIRED_UOP'; did you mean RETIRED_UOPS?",
            f"{ZEN2}::LS_DISPATCH:LD": "'LD' is not a mask",
            f"{ZEN2}::LS_DISPATCH": "LD_DISPATCH",
            f"{ZEN2}::RETIRED_UOPS:c=256": "'c=256'",
            f"{ZEN2}::RETIRED_UOPS:u:u=0": "'u=0'",
            f"{KNL}::UNC_M2P_INGRESS_CYCLES_NE:ALL:CBO_IDI": "'ALL' cannot be combined with CBO",
            "xscale1::IC_MISS:0x1": "'0x1'",
            "p6::L2_LD,u": "comma before 'u'",
            "p6::a\033[2J": "a\\x1b[2J",
        }.items():
            self.assertIn(message, run_tool("pm4-events", "encode", text, code=1).out)

    def test_stdin_with_bom_crlf_and_blank_lines(self) -> None:
        data = b"\xef\xbb\xbfxscale1::IC_MISS\r\n\r\n  xscale1::dc_miss \r\nxscale1::IDLE"
        self.assertEqual(
            run_tool("pm4-events", "encode", "-", stdin=data).out,
            "0x0\txscale1::IC_MISS\n0xb\txscale1::DC_MISS\n0xff\txscale1::IDLE\n",
        )
        self.assertIn(
            "line 2 is longer",
            run_tool("pm4-events", "encode", "-", stdin=b"\n" + b"x" * 10**6, code=2).err,
        )
        self.assertIn(
            "UTF-8", run_tool("pm4-events", "encode", "-", stdin="p6".encode("utf-16"), code=2).err
        )

    def test_unmatched_bits(self) -> None:
        self.assertEqual(
            run_with_stdin("decode", ZEN2, inputs=["0x7300c1", "PERF_CTL3=0x530929"]),
            [
                ["0x7300c1", f"{ZEN2}::RETIRED_UOPS{ZEN2_DEFAULTS}", "left over 0x200000"],
                ["0x530929", f"{ZEN2}::LS_DISPATCH:0x9{ZEN2_DEFAULTS}"],
            ],
        )
        record = run_tool("pm4-events", "decode", KNL, "0x3400324", "--json").json()
        self.assertEqual(
            (record["masks"], record["left_over"], record["fields"]),
            (["AD_0", "AK_0"], "0x3400000", "en=1 thresh=3"),
        )
        actual = run_with_stdin(
            "decode", ZEN2, inputs=["0x5300ff", "5300c0", "EVTSEL=1", "0x" + "f" * 17]
        )
        self.assertEqual([line[0] for line in actual], ["error"] * 4)

    def test_perf_syntax(self) -> None:
        for text, expected in {
            f"{ZEN2}::RETIRED_INSTRUCTIONS": "rc0",
            f"{ZEN2}::RETIRED_UOPS:k:g": "rc1:kG",
            f"{ZEN2}::TAGGED_IBS_OPS:IBS_TAGGED_OPS:u:e:i:c=2": "r1028401cf:u",
            f"{KNL}::UNC_M2P_INGRESS_CYCLES_NE": "uncore_m2pcie/event=0x10,umask=0x80/",
            "p6::DCU_MISS_OUTSTANDING": "r1000048",
            "xscale2::DC_MISS": "rb",
            f"{ZEN2}::RETIRED_UOPS:u=0": "error",
            "gfx942::SQ_WAVES": "error",
        }.items():
            self.assertEqual(run_with_stdin("encode", "--perf", inputs=[text])[0][0], expected)

    def test_decode_accepts_perf_events(self) -> None:
        for (pmu, text), expected in {
            (ZEN2, "r0825:u"): "0x510825",
            (ZEN2, "r0xc3:kppH"): "0x200005200c3",
            (ZEN2, "r1000000c7"): "0x1005300c7",
            (ZEN2, "r5300c0:u"): "0x5100c0",
            (ZEN2, "cpu/event=0x64,umask=0x08/k"): "0x520864",
            (ZEN2, "cpu/event=0x1c7,edge,inv=1,cmask=2,name=x/"): "0x102d700c7",
            (ZEN2, "cpu/config=0xc0,period=1000/uk"): "0x5300c0",
            (ZEN2, "cpu/rc0/u"): "0x5100c0",
            (KNL, "uncore_m2pcie_0/event=0x10,umask=1/"): "0x110",
            ("p6", "r0f29:k"): "0x20f29",
            ("xscale2", "armv5_xscale2/event=0xb/"): "0xb",
        }.items():
            self.assertEqual(run_with_stdin("decode", pmu, inputs=[text])[0][0], expected, text)

    def test_decode_rejects_invalid_perf_events(self) -> None:
        for text, reason in {
            "rc0:x": "no perf modifier 'x'",
            "r11112222333344445": "not a 64-bit raw event",
            "cpu/event=0x1000/": "does not fit in 12 bits",
            "cpu/event=x/": "'x' of event is not a number",
            "cpu/any/": "no perf term 'any'",
            "cpu/event=0xc0": "lacks the /",
            "amd_l3/event=0xc0/": "is cpu, not 'amd_l3'",
            "cpu/" + "edge," * 60: "longer than 255",
        }.items():
            self.assertIn(reason, run_with_stdin("decode", ZEN2, inputs=[text])[0][1])

    def test_perf_events_decode_to_the_same_name(self) -> None:
        for pmu in (ZEN2, KNL):
            events = run_tool("pm4-events", "list", pmu, "--json").records()
            inputs = [
                f"{pmu}::{event['name']}{mask}{modifiers}"
                for event in events
                for mask in [":" + mask["name"] for mask in event["masks"]] or [""]
                for modifiers in (("", ":u", ":k:e:c=3:g") if pmu == ZEN2 else ("",))
            ]
            perf_events = [row[0] for row in run_with_stdin("encode", "--perf", inputs=inputs)]
            self.assertEqual(
                [row[1] for row in run_with_stdin("decode", pmu, inputs=perf_events)],
                [row[1] for row in run_with_stdin("encode", inputs=inputs)],
            )

    def test_both_codes_of_the_disputed_mask_decode(self) -> None:
        name = f"{KNL}::UNC_M2P_INGRESS_CYCLES_NE"
        self.assertEqual(
            run_with_stdin("decode", KNL, inputs=["0x810", "0x8010"]),
            [["0x810", name + ":ALL"], ["0x8010", name + ":ALL"]],
        )
        self.assertEqual(run_with_stdin("encode", inputs=[name])[0][0], "0x810")
        self.assertIn(
            "libpfm4 has 0x8, and perf's event list 0x80", run_tool("pm4-events", "show", name).out
        )

    def test_plan_packs_xscale_registers(self) -> None:
        def get_registers(pmu: str) -> list[dict[str, str]]:
            plan = run_tool(
                "pm4-events",
                "plan",
                "--chip",
                pmu,
                "--json",
                "INST_EXEC",
                "DC_MISS",
                "XSC1_DC_MISS",
                f"{pmu}::BR_MISPRED",
            ).json()
            return [event_pass["registers"] for event_pass in plan["passes"]]

        self.assertEqual(get_registers("xscale1"), [{"PMNC": "0xb07001"}, {"PMNC": "0xff06001"}])
        self.assertEqual(get_registers("xscale2"), [{"PMNC": "0x1", "EVTSEL": "0xff060b07"}])
        self.assertEqual(
            run_with_stdin("decode", "xscale1", inputs=["pmnc=0xb07001"])[0][1:],
            ["xscale1::INST_EXEC", "left over 0xb00001: enable=1 event1=DC_MISS"],
        )
        self.assertIn(
            "PERFEVTSEL1 = 0x000300c0",
            run_tool("pm4-events", "plan", "p6::L2_LD", "p6::INST_RETIRED").out,
        )

    def test_plan_merges_a_second_counter_for_large_increments(self) -> None:
        flops = [f"RETIRED_SSE_AVX_FLOPS:{mask}_FLOPS" for mask in ("MULT", "DIV", "MAC")]
        first, second = run_tool(
            "pm4-events", "plan", "--chip", ZEN2, "--json", "RETIRED_UOPS", *flops
        ).json()["passes"]
        self.assertEqual([event["counter"] for event in first["events"]], [0, 2, 4])
        self.assertEqual(
            {first["registers"][f"PERF_CTL{odd}"] for odd in (1, 3, 5)},
            {hex(0xF << 32 | 1 << 22 | 0xFF)},
        )
        self.assertEqual(list(second["registers"]), ["PERF_CTL0"])

    def test_show(self) -> None:
        event = run_tool(
            "pm4-events", "show", f"{ZEN2}::RETIRED_SSE_AVX_FLOPS:ANY", "--json"
        ).json()
        self.assertEqual((event["number"], event["modifiers"]), (3, list("kueichg")))
        self.assertEqual([mask["name"] for mask in event["masks"] if mask["alone"]], ["ANY"])
        self.assertRegex(run_tool("pm4-events", "show", "p6::l2_ld").out, r"alias +L2_LD\n")
