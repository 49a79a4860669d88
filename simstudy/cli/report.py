"""`simstudy report`."""

from argparse import Namespace

from simstudy.cube.reader import open_cube
from simstudy.report.files import beside
from simstudy.report.write import write_report


def main(arguments: Namespace) -> None:
    cube = open_cube(arguments.cube)
    print(f"Report: {write_report(cube, arguments.out or beside(arguments.cube))}")
