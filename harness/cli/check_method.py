"""`harness check-method`"""

from dataclasses import asdict
from typing import Annotated

from typer import Argument, Exit, Option

from harness.cli import options


def check_method(
    method: Annotated[str, Argument(help="module:Class, or a name from `harness list methods`.")],
    ablation: options.AblationOption = None,
    profile: Annotated[str, Option(help="smoke, laptop or paper.")] = "smoke",
    assignments: options.SetOption = None,
    device: options.DeviceOption = "auto",
    as_json: options.JsonOption = False,
) -> None:
    """Try a method's contract on a small demo. Exits 1 if it breaks any part."""
    from harness.cli.output import print_json
    from harness.cli.progress import Display
    from harness.config import resolve
    from harness.retriever import Context
    from harness.running import contract

    overrides = {"split.sessions": contract.SESSIONS} | options.given_values(None, assignments, {})
    with Display().active() as display:
        config = resolve(method, ablation=ablation, data=contract.DATA, profile=profile, overrides=overrides)
        findings = contract.check_contract(config, Context(display, device))
    passed = all(finding.outcome == "kept" for finding in findings)
    if as_json:
        print_json({"method": method, "passed": passed, "findings": [asdict(finding) for finding in findings]})
    else:
        for finding in findings:
            print(f"{finding.outcome:<12}{finding.promise}")
            for line in finding.explanation.splitlines():
                print(f"{'':<12}{line}")
    raise Exit(0 if passed else 1)
