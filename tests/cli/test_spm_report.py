"""spm-dump's HTML report: its data, and the behavior of the page in Chromium."""

import shutil

from exports_support import (
    SPECIAL_CHARACTERS,
    NAMES,
    SATURATED,
    STEP,
    ExportCase,
    run_in_chromium,
    generate_rows,
    parse_report_data,
)
from profiler_files import build_batch, build_counter, build_process, build_rocprof_json
from support import needs_dependency, FIXTURES, run_tool

RATIO = f"ratio={NAMES[1]}/{NAMES[0]}"
needs_chromium = needs_dependency("Chromium", shutil.which("chromium"))


class Data(ExportCase):
    def test_a_short_run_is_not_binned(self) -> None:
        rows = generate_rows(50, start=(1 << 63) + 1)
        data = parse_report_data(self.export("html", [rows]).out)
        (xcc,) = data["xccs"]
        self.assertEqual(
            [int(xcc["origin"]) + time for time in xcc["times"]], [row[0] for row in rows]
        )
        plotted = {
            column["name"] + column["suffix"]: series["peaks"]
            for column, series in zip(data["columns"], xcc["series"], strict=True)
        }
        self.assertEqual(plotted[NAMES[2]], [row[4] + row[5] for row in rows])
        self.assertEqual(plotted[NAMES[2] + ".se1"], [row[5] for row in rows])
        self.assertEqual(len(plotted), 7)

    def test_bins_keep_peaks_and_give_ratios_of_sums(self) -> None:
        rows = generate_rows(30000)
        rows[12345][1] = 54321
        page = self.export("html", [rows], "--metric", RATIO, "--metric", f"twice=2*{NAMES[0]}").out
        data = parse_report_data(page)
        (xcc,) = data["xccs"]
        series = {
            column["name"]: item
            for column, item in zip(data["columns"], xcc["series"])
            if not column["part"]
        }
        self.assertEqual(sum(xcc["samples"]), len(rows))
        self.assertLess(len(xcc["times"]), len(rows) / 4)
        for i, (time, count) in enumerate(zip(xcc["times"], xcc["samples"])):
            bin_rows = rows[time // STEP :][:count]
            total = sum(row[1] for row in bin_rows)
            self.assertEqual(series[NAMES[0]]["peaks"][i], max(row[1] for row in bin_rows))
            for name, mean in (
                (NAMES[0], total / count),
                ("twice", 2 * total / count),
                ("ratio", sum(row[2] + row[3] for row in bin_rows) / total),
            ):
                self.assertAlmostEqual(series[name]["means"][i] / mean, 1, places=3)
        self.assertIn(f"<td>{sum(row[1] for row in rows):,}<td>", page)

    def test_builtin_metrics_are_plotted_once_with_descriptions(self) -> None:
        directory = FIXTURES / "spm" / "matmul"
        page = run_tool(
            "spm-dump", "--pm4", directory / "begin.bin", "--format", "html", directory
        ).out
        names = [column["name"] for column in parse_report_data(page)["columns"]]
        self.assertEqual(
            names[:6],
            [
                "L2CacheHit",
                "VALUInsts",
                "Wavefronts",
                "WRITE_REQ_32B",
                "WRITE_SIZE",
                "WriteBandwidth",
            ],
        )
        for text in ("gfx942 (inferred)", "Percentage of L2 look-ups", "not recorded: TCC_BUBBLE"):
            self.assertIn(text, page)

    def test_dispatches_name_their_process_if_there_are_several(self) -> None:
        counters = [build_counter(0, "SQ_WAVES", {0: {"XCC": 0}})]
        process = build_process(counters, [build_batch([(0, 0, 100, 1)])])
        path = self.write_file("run.json", build_rocprof_json(process, process))
        data = parse_report_data(run_tool("spm-dump", "--format", "html", path).out)
        self.assertEqual(data["dispatches"], [["1", "transpose", "0"], ["1", "transpose", "1"]])

    def test_no_samples(self) -> None:
        page = self.export("html", [generate_rows(9)], "--from", 1 << 40).out
        self.assertEqual(parse_report_data(page)["xccs"], [])


@needs_chromium
class Page(ExportCase):
    def test_plots_are_drawn_linked_and_split(self) -> None:
        xccs = [generate_rows(9000), generate_rows(9000, start=1 << 40, seed=1)]
        xccs[1][4000][1] = 54321
        xccs[0][70][2] = SATURATED
        page = self.export(
            "html", xccs, "--metric", RATIO, "--metric", f"{SPECIAL_CHARACTERS}=1"
        ).out
        result = run_in_chromium(
            page,
            """
            const seen = {titles: texts('h3'), findings: texts('.finding b'),
                          cards: texts('.card a'), images: document.images.length,
                          top: graphs()[2].yAxisRange()[1]};
            const {canvas_: overlay, hidden_: canvas} = graphs()[2];
            const pixels = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height);
            const [x, y] = graphs()[2].toDomCoords(400050, 40000).map(Math.round);
            seen.ink = Math.max(...[-1, 0, 1].map(
                step => pixels.data[4 * (y * canvas.width + x + step) + 3]));
            const box = overlay.getBoundingClientRect();
            const mouse = (type, x) => overlay.dispatchEvent(new MouseEvent(type,
                {bubbles: true, clientX: box.left + x, clientY: box.top + 40}));
            seen.dragged = [300, 500].map(x => graphs()[2].toDataXCoord(x));
            mouse('mousedown', 300), mouse('mousemove', 500), mouse('mouseup', 500);
            seen.ranges = graphs().map(graph => graph.xAxisRange());
            seen.axes = graphs().map(graph => graph.layout_.xticks.map(tick => tick.label));
            const [lines, show] = document.querySelectorAll('select');
            show.selectedIndex = 1, show.onchange();
            document.querySelector('.toolbar button').click();
            const spike = graphs()[2].canvas_;
            spike.parentNode.parentNode.onmousemove(
                {clientX: box.left + graphs()[2].toDomXCoord(400050)});
            seen.readout = texts('.plot:nth-of-type(3) .legend button')[1];
            lines.selectedIndex = 2, lines.onchange();
            seen.legends = texts('.legend');
            return seen;""",
            self.directory,
        )
        self.assertEqual(result["titles"], ["ratio" + "uncertain", SPECIAL_CHARACTERS, *NAMES])
        self.assertEqual((result["findings"], result["images"]), (["warning"], 0))
        self.assertIn("<img src", result["cards"][1])
        self.assertGreater(result["top"], 54321)
        self.assertGreater(result["ink"], 80, "the isolated peak is drawn")
        self.assertEqual(result["axes"], [result["axes"][2]] * 5)
        for visible_range in result["ranges"]:
            for edge, dragged in zip(visible_range, result["dragged"]):
                self.assertAlmostEqual(edge, dragged, delta=2000)
        self.assertEqual(result["readout"], "XCC 154,321")
        self.assertEqual(result["legends"][2:], ["XCC 1", "SE 0SE 1", "SE 0SE 1"])

    def test_dispatches_are_named_and_their_gaps_can_be_closed(self) -> None:
        page = run_tool(
            "spm-dump", "--format", "html", FIXTURES / "profiler/synthetic-rocprofv3.json"
        )
        result = run_in_chromium(
            page.out,
            """
            const axis = document.querySelector('select'), before = [...graphs()[0].xAxisRange()];
            axis.selectedIndex = 1, axis.onchange();
            const plot = document.querySelector('.canvas');
            plot.onmousemove(
                {clientX: plot.getBoundingClientRect().left + graphs()[0].toDomXCoord(5)});
            return [before, graphs()[0].xAxisRange(), ...texts('.position')];""",
            self.directory,
        )
        self.assertEqual(result, [[0, 5600], [0, 7], "at 5 · dispatch 2 · scale"])

    def test_uneven_xccs_of_two_agents_are_aligned_by_dispatch(self) -> None:
        # XCC 1 has one sample in each dispatch and XCC 0 has three. The peak is in dispatch 3.
        instances = {xcc: {"XCC": xcc} for xcc in range(2)}
        batches = [
            build_batch(
                [
                    (0, xcc, 10**6 * dispatch + 100 * sample, 900 if dispatch == 3 else 1)
                    for xcc in range(2)
                    for sample in range(3 - 2 * xcc)
                ],
                dispatch,
                agent,
            )
            for agent, dispatch in ((42, 1), (42, 2), (42, 3), (43, 4))
        ]
        counters = [build_counter(0, "SQ_WAVES", instances, agent) for agent in (42, 43)]
        process = build_process(counters, batches, {42: "gfx942", 43: "gfx942"})
        path = self.write_file("run.json", build_rocprof_json(process))
        result = run_in_chromium(
            run_tool("spm-dump", "--format", "html", path).out,
            """
            const axis = [...document.querySelectorAll('select')].at(-1);
            axis.selectedIndex = 1, axis.onchange();
            const plot = document.querySelector('.canvas');
            plot.onmousemove(
                {clientX: plot.getBoundingClientRect().left + graphs()[0].toDomXCoord(6.5)});
            return [texts('h1')[0], texts('.position')[0], texts('.legend button').slice(0, 4)];
            """,
            self.directory,
        )
        self.assertEqual(result[0], "run.json")
        self.assertIn("dispatch 3", result[1])
        self.assertNotIn("dispatch 2", result[1])
        self.assertEqual(
            result[2],
            ["Agent 42 XCC 0900", "Agent 42 XCC 1900", "Agent 43 XCC 0", "Agent 43 XCC 1"],
        )

    def test_corrupt_timestamps_are_plotted_by_sample_index(self) -> None:
        rows = generate_rows(100)
        rows[60][0] = 3
        result = run_in_chromium(
            self.export("html", [rows], code=1).out,
            """
            return [graphs()[0].xAxisRange(), texts('.finding b')[0],
                    texts('#timeline .remark')[0]];
            """,
            self.directory,
        )
        self.assertEqual(result[:2], [[0, 100], "error"])
        self.assertIn("the axis counts samples", result[2])
