"""pmc-dump and pmc-diff, on real CSV files and on synthetic databases, JSON and buffers."""

import json
import sqlite3
import struct
import unittest

from support import REFERENCE, SHARED, Case, run_tool

PROFILES = SHARED / "profiles"
HEADER = "Dispatch_Id,Kernel_Name,Counter_Name,Counter_Value\n"
CSV = HEADER + "1,a,TCC_HIT,30.0\n1,a,TCC_MISS,10.0\n2,b,TCC_HIT,45.0\n2,b,TCC_MISS,15.0\n"
DATABASE = """
CREATE TABLE rocpd_info_agent(guid, id, name, product_name, extdata);
CREATE TABLE rocpd_info_kernel_symbol(guid, id, display_name, kernel_name);
CREATE TABLE rocpd_info_pmc(guid, id, name, expression);
CREATE TABLE rocpd_kernel_dispatch(guid, event_id, dispatch_id, agent_id, kernel_id, start, end);
CREATE TABLE rocpd_sample(guid, id, timestamp);
CREATE TABLE rocpd_pmc_event(guid,id,event_id,pmc_id,value,sample_id,xcc,shader_engine,instance);
INSERT INTO rocpd_info_agent VALUES ('g', 1, 'gfx942', '', '{"cu_count": 304}');
INSERT INTO rocpd_info_kernel_symbol VALUES ('g', 1, 'a', '');
INSERT INTO rocpd_info_pmc VALUES ('g', 1, 'SQ_WAVES', '');
INSERT INTO rocpd_kernel_dispatch VALUES ('g', 1, 1, 1, 1, 10, 20);
INSERT INTO rocpd_sample VALUES ('g', 1, 100);
INSERT INTO rocpd_pmc_event VALUES ('g',1,1,1,3.0,NULL,0,0,0), ('g',2,1,1,4.0,NULL,0,0,0),
    ('g',3,1,1,5.0,1,0,0,0), ('g',4,1,1,6.0,1,0,1,0);
"""


def dump_json(*arguments, code=0):
    return run_tool("pmc-dump", "--json", *arguments, code=code).json()


class Totals(Case):
    @unittest.skipUnless(PROFILES.is_dir(), "third-party profiles are absent")
    def test_real_files(self):
        for name, counter, expected in (
            ("gfx1151-stall_counter_collection", "GRBM_GUI_ACTIVE", 1295813),
            ("gfx1151-fetch_counter_collection", "FETCH_SIZE", 42346.6875),
            ("sdk-docs_counter_collection", "SQ_WAVES", 65536),
            ("gfx942-mi300x-long_pmc_perf", "SQ_LEVEL_WAVES_ACCUM", 70105724),
            ("gfx90a_pmc_perf", "TCC_HIT", 73369),
            ("gfx942-mi300a_pmc_perf", "TCC_HIT", 65998),
            ("gfx942-mi300x_pmc_perf", "TCC_HIT", 66160),
            ("gfx950_pmc_perf", "TCC_HIT", 66864),
        ):
            options = ["--dispatch", 0] if counter == "TCC_HIT" else []
            totals = dump_json(PROFILES / f"{name}.csv", *options)["totals"]
            self.assertEqual(totals[counter], expected)
        buffer = PROFILES / "gfx942-l2-result.bin"
        result = dump_json(buffer, "--config", buffer.with_suffix(".yaml"), "--by", "xcc")
        self.assertAlmostEqual(result["metrics"]["L2CacheHit"], 33.5054, 3)
        self.assertEqual(result["parts"][0]["value"], 8270)

    def test_spreadsheet_csv_and_summed_instances(self):
        text = "\ufeffTitle\r\n" + CSV.replace(",", ";").replace(".", ",").replace("\n", "\r\n")
        path = self.write_file("a.csv", text)
        result = dump_json(path, "--chip", "gfx942", "--metric", "m=reduce(TCC_HIT,max)")
        self.assertEqual(result["metrics"]["L2CacheHit"], 75)
        self.assertIn("only their sum", result["reasons"]["m"])
        self.assertIn("pmc-dump", run_tool("spm-dump", path, code=2).err)

    def test_passes(self):
        first = self.write_file("1.csv", HEADER + "1,a,TCC_HIT,30\n")
        for rows, expected, code in (("", 75, 0), ("6,a,TCC_MISS,1\n", None, 1)):
            second = self.write_file("2.csv", HEADER + "5,a,TCC_MISS,10\n" + rows)
            result = dump_json(first, second, "--chip", "gfx942", code=code)
            self.assertEqual(result["metrics"]["L2CacheHit"], expected)

    def test_database(self):
        path = self.directory / "results.db"
        connection = sqlite3.connect(path)
        connection.executescript(DATABASE)
        connection.close()
        result = dump_json(path, "--metric", "m=reduce(SQ_WAVES,max)*cu_count")
        self.assertEqual((result["totals"], result["metrics"]["m"]), ({"SQ_WAVES": 7}, 4 * 304))
        samples = run_tool("spm-dump", "--json", path).json()
        self.assertEqual(samples["totals"], {"SQ_WAVES": 11})

    def test_json(self):
        records = [{"counter_id": {"handle": 1}, "value": value} for value in (3, 4)]
        process = {
            "counters": [{"id": {"handle": 1}, "name": "SQ_WAVES"}],
            "callback_records": {"counter_collection": [{"records": records}]},
        }
        path = self.write_file("a.json", json.dumps({"rocprofiler-sdk-tool": [process]}))
        self.assertEqual(dump_json(path)["totals"], {"SQ_WAVES": 7})

    def test_upper_dword_of_a_32_bit_counter_is_not_read(self):
        case = REFERENCE / "pmc-encode" / "gfx1100-sq-eight"
        count = json.loads((case / "case.json").read_text())["output_bytes"] // 8
        path = self.write_file("results.bin", struct.pack("<II", 1, 0xDEADBEEF) * count)
        streams = ["--pm4", case / "start.bin", "--pm4", case / "read.bin", "--chip", "gfx1100"]
        for setup in (streams, ["--config", case / "config.json"]):
            self.assertEqual(sum(dump_json(path, *setup)["totals"].values()), count)

    def test_diff(self):
        a, b = self.write_file("a.csv", CSV), self.write_file("b.csv", CSV.replace("15.0", "18.0"))
        run_tool("pmc-diff", a, a)
        (record,) = run_tool("pmc-diff", "--json", a, b, code=1).records()
        self.assertEqual((record["kernel"], record["percent"]), ("b", 20))
        run_tool("pmc-diff", "--threshold", "TCC_MISS=+25%", a, b)
        run_tool("pmc-diff", "--threshold", "TCC_MISS=+15%", a, b, code=1)
