"""The `mm` command."""

import sys

import typer

from mm_control.commands import (
    bench,
    doctor,
    evaluate,
    generate,
    init,
    inspect,
    motion,
    recalibrate,
    record,
    report,
    run,
    stack,
    timeline,
    train,
    vr,
)
from mm_perception.errors import InputError

app = typer.Typer(
    help="Keep a robot working when its sensors fail.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)

app.command(epilog=run.EPILOG)(run.run)
app.command(epilog=run.TEAM_EPILOG)(run.team)
for command in stack.status, stack.unplug, stack.plug, stack.fault, stack.arm, stack.stop:
    app.command()(command)
app.command()(init.init)
app.command()(record.record)
app.command()(inspect.inspect)
app.command()(train.train)
app.command("eval")(evaluate.evaluate)
app.command()(report.report)
app.command()(timeline.timeline)
app.command()(generate.generate)
app.command()(recalibrate.recalibrate)
app.command()(doctor.doctor)
app.command()(bench.bench)
app.command()(run.demo)
app.command(epilog=vr.TELEOP_EPILOG)(vr.teleop)
motion.app.command(epilog=vr.LIVE_EPILOG)(vr.live)
motion.app.command()(vr.name)
app.add_typer(motion.app, name="motion")


def main() -> None:
    """Run `mm`. Bad input gives one message and exit status 2."""
    try:
        app(prog_name="mm")
    except InputError as error:
        print(f"mm: {error}", file=sys.stderr)
        sys.exit(2)
