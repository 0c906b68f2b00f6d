"""The Python interface. The command line is a thin layer over it.

Opening a run imports no data or model library. Each step imports its dependencies when it runs.
"""
