"""What the commands that read traces share."""

from typing import Annotated

from typer import Option

TraceArch = Annotated[
    str | None, Option(help="The target of a bare stream, or of a graphics driver's .rgp file, which may misname it.")
]
