"""Keeps programs that were written for earlier releases working. Nothing new belongs here.

`table` lists every old name, `importing` applies it, and `retired` and `programs` hold the few
things that have no successor to point to.
"""
