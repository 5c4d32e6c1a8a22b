"""Run the notebooks, and put the figure of each one's cell tagged `picture` into docs/."""

import base64
from pathlib import Path

import nbformat
from nbclient import NotebookClient

ROOT = Path(__file__).parents[1]


def main() -> None:
    for path in sorted((ROOT / "notebooks").glob("*.ipynb")):
        notebook = NotebookClient(nbformat.read(path, 4)).execute()  # type: ignore[no-untyped-call]
        [cell] = (cell for cell in notebook.cells if "picture" in cell.metadata.get("tags", ()))
        [picture] = (output.data["image/png"] for output in cell.outputs if "image/png" in output.get("data", ()))
        (ROOT / "docs" / f"{path.stem}.png").write_bytes(base64.b64decode(picture))


if __name__ == "__main__":
    main()
