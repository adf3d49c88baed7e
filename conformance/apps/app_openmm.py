"""OpenMM's forces and motion in a box of water with PME, against its reference platform."""

from typing import Any

import openmm
from openmm import app, unit
from results import expect

field = app.ForceField("tip3p.xml")
water = app.Modeller(app.Topology(), [])
water.addSolvent(field, boxSize=openmm.Vec3(1.9, 1.9, 1.9))
system = field.createSystem(water.topology, nonbondedMethod=app.PME, nonbondedCutoff=0.8)


def simulate(platform: str) -> tuple[Any, Any]:
    integrator = openmm.VerletIntegrator(0.001)
    context = openmm.Context(system, integrator, openmm.Platform.getPlatformByName(platform))
    context.setPositions(water.positions)
    forces = context.getState(getForces=True).getForces(asNumpy=True)
    integrator.step(5)
    positions = context.getState(getPositions=True).getPositions(asNumpy=True)
    return forces.value_in_unit_system(unit.md_unit_system), positions.value_in_unit(unit.nanometer)


for name, got, wanted in zip(["forces", "positions"], simulate("OpenCL"), simulate("Reference"), strict=True):
    expect(name, got, wanted, 1e-3)
