"""ViennaCL's products and solvers, against plain loops."""

from results import compiled, output_of

print(output_of(compiled("viennacl")).decode())
