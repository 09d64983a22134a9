"""Using a cell of the website, as a learner would."""

from browsing import write


def output(cell):
    """What the cell shows once it has finished."""
    cell.locator(".tf-run[aria-disabled=false]").wait_for(timeout=40_000)
    return cell.locator(".tf-output").inner_text().strip()


def answer(cell, code=None):
    if code is not None:
        write(cell, code)
    cell.locator(".tf-run").click()
    return output(cell)
