"""The report on one network and one claim."""

from pathlib import Path

from netproof.report import claim
from netproof.report.explorer import explorer_data
from netproof.report.findings import Findings
from netproof.report.pages import write_page
from netproof.report.rounding import rounding_chart


def write_proof_page(findings: Findings, path: Path) -> None:
    write_page(
        path,
        "proof.html",
        **vars(findings),
        claim=claim,
        required=claim.shared_margin(findings.specification),
        explorer=explorer_data(findings),
        chart=findings.budget and rounding_chart(findings, findings.budget),
    )
