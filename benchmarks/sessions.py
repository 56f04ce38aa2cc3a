"""The whole command for a frozen encoder over five sessions, against one session that has all the pages."""

import tempfile
from argparse import ArgumentParser

import harness
from benchmarks.timing import print_machine, python_seconds
from harness.cli.output import print_table


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--data", default="demo")
    parser.add_argument("--max-pages", type=int, help="take a sample of the data")
    arguments = parser.parse_args()
    seconds = {}
    with tempfile.TemporaryDirectory() as workspace:
        data = harness.prepare(arguments.data, max_pages=arguments.max_pages, workspace=workspace)
        harness.run("title_match", data=data, workspace=workspace)  # so that neither pays for MLflow's database
        command = ["harness", "run", "--method", "embedding", "--data", data.name, "--workspace", workspace]
        for sessions in (1, 5):
            seconds[sessions] = python_seconds("-m", *command, "--set", f"split.sessions={sessions}")
    rows = [[sessions, f"{taken:.1f}", f"{taken / seconds[1]:.2f}x"] for sessions, taken in seconds.items()]
    print_table(f"embedding on {data.name}", ["Sessions", "Seconds", "Ratio"], rows)
    print_machine()


if __name__ == "__main__":
    main()
