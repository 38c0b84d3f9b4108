"""The advice as one self-contained page, with each policy's place on the groups' ROC curves."""

from importlib.resources import files

from monitor.advise.advice import Advice
from monitor.advise.tables import CAUTION, outcomes, tables
from monitor.pages.render import _templates


def render(advice: Advice) -> str:
    template = _templates().from_string((files(__package__) / "page.html").read_text("utf-8"))
    policies = outcomes(advice) if "policies" in advice else {}
    return template.render(
        page={"state": ""}, advice=advice, policies=policies, tables=list(tables(advice)), caution=CAUTION
    )
