"""A synthetic porphyry district, generated at any size. Nothing in it is real."""

from prospect.demo.files import write_district

__all__ = ["write_district"]
