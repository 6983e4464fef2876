"""The report on one network and one claim."""

from pathlib import Path

from netproof.report import claim
from netproof.report.explorer import explorer_data, explorer_refusal
from netproof.report.findings import Findings
from netproof.report.images import images
from netproof.report.marks import marks
from netproof.report.pages import write_page
from netproof.report.rounding import rounding_chart


def write_bare_page(findings: Findings, path: Path) -> None:
    """For a claim that time did not suffice to compile, so that nothing of it can be shown."""
    sentence = "its conditions are true. The time ran out while they were being set up."
    write_page(path, "bare.html", **vars(findings), sentence=sentence)


def write_proof_page(findings: Findings, path: Path) -> None:
    network, regions, marked = findings.network, findings.specification.regions, marks(findings)
    rows = [images(network, regions[mark.region], (mark.title, mark.point)) for mark in marked]
    refusal, budget = explorer_refusal(network, findings.specification), findings.budget
    write_page(
        path,
        "proof.html",
        **vars(findings),
        claim=claim,
        sentence=claim.claim_sentence(findings.specification),
        required=claim.shared_margin(findings.specification),
        image_rows=list(filter(None, rows or [images(network, regions[0], None)])),
        explorer=None if refusal else explorer_data(findings, marked),
        explorer_refusal=refusal,
        chart=None if isinstance(budget, str) else rounding_chart(findings, budget),
    )
