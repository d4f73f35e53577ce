"""`sim2real-endo doctor`."""

import dataclasses
import json
from collections.abc import Sequence

from sim2real_endo.cli.flags import Parser
from sim2real_endo.errors import UserError

SUMMARY = "Report versions, the GPU and whether they work, with a remedy for each fault."


def run_doctor(arguments: Sequence[str]) -> str:
    parser = Parser("doctor", SUMMARY)
    parser.add_argument("--json", action="store_true", help="Print the findings as JSON.")
    flags = parser.parse_args(arguments)
    from sim2real_endo.doctor import examine  # Reading package metadata is slow to import.

    findings = examine()
    if flags.json:
        print(json.dumps([dataclasses.asdict(finding) for finding in findings], indent=2))
    else:
        for finding in findings:
            print(f"{finding.verdict:<8} {finding.subject:<23} {finding.detail}")
        for remedy in dict.fromkeys(finding.remedy for finding in findings if finding.remedy):
            print(f"\n{', '.join(finding.subject for finding in findings if finding.remedy == remedy)}: {remedy}")
    if faults := [finding.subject for finding in findings if finding.blocks_work]:
        raise UserError(f"Not working: {', '.join(faults)}. The report gives each remedy.")
    return ""
