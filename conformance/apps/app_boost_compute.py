"""Boost.Compute's algorithms, against the standard library's."""

from results import compiled, output_of

print(output_of(compiled("boost_compute")).decode())
