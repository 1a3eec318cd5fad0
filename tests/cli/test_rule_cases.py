"""Runs rule_cases/*.pm4s: for each rule, streams that violate it and similar ones that do not.

pm4s_cases.py describes the file format. The kinds of case are:

    #: error RULE [OPTION...]     exactly this finding is expected; likewise warning and note
    #: passes RULE [OPTION...]    no finding is expected, and the rule must have run
    #: skips RULE [OPTION...]     no finding is expected, and the summary lists the rule as not run

`# <- TEXT` marks the packet of the finding, and gives a substring of its message or cause.
"""

from pm4s_cases import SourceCase, add_test_methods, read_cases, write_input
from support import Case, run_tool

SEVERITIES = ("error", "warning", "note")


class RuleCases(Case):
    def check_case(self, case: SourceCase) -> None:
        rule, *options = case.arguments
        (buffers,) = case.inputs
        options += ["--json", "--sequence", "--input-format=raw", *case.gpu_options]
        markers = [
            (case.kind, rule, index, offset, text)
            for index, buffer in enumerate(buffers)
            for offset, text in buffer.find_comments("<- (.*)")
        ]
        self.assertEqual(len(markers), case.kind in SEVERITIES, "expected one marker per finding")
        exit_code = int(case.kind == "error")
        result = run_tool("pm4-validate", *options, *write_input(self, buffers), code=exit_code)
        findings = result.records("finding")
        keys = ("severity", "rule", "buffer", "offset")
        self.assertEqual(
            [tuple(finding[key] for key in keys) for finding in findings],
            [marker[:4] for marker in markers],
            result.out + result.err,
        )
        for finding, marker in zip(findings, markers):
            self.assertTrue(finding["cause"])
            self.assertIn(marker[4], f"{finding['message']}; {finding['cause']}")
        if not markers:
            skipped_rules = result.err.partition("not run")[2].split()
            self.assertEqual(rule in skipped_rules, case.kind == "skips", result.err)

    def test_each_rule_has_a_failing_and_a_passing_case(self) -> None:
        actual = {(case.arguments[0], case.kind) for case in read_cases("rule_cases")}
        rules = run_tool("pm4-validate", "--list-rules", "--json").records("rule")
        # test_gate.py and test_verdicts.py have the cases that need a descriptor, or no chip.
        other_rules = ("descriptor-mismatch", "chip-conflict")
        rules = [rule for rule in rules if rule["rule"] not in other_rules]
        # It needs a capture with mappings, so test_draws.py has its cases.
        rules = [rule for rule in rules if rule["rule"] != "unmapped-address"]
        self.assertEqual({rule for rule, _ in actual}, {rule["rule"] for rule in rules})
        expected = {(rule["rule"], kind) for rule in rules for kind in (rule["severity"], "passes")}
        self.assertEqual(expected - actual, set())


add_test_methods(RuleCases, "rule_cases", RuleCases.check_case)
