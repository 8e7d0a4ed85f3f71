"""Kinematics and statics of a robot's own model, batched over configurations. No physics engine is used."""

from collections.abc import Callable, Sequence

import numpy as np

from polysense.assets.robot import Robot
from polysense.core.arrays import Array
from polysense.sim.physics.kinematics import link_poses, tree
from polysense.sim.physics.scene import Scene

FINITE_DIFFERENCE = 1e-6  # rad or m
IK_DAMPING = 1e-5  # added to the diagonal of JᵀJ; assumed
IK_MAX_STEP = 0.3  # rad or m that a joint may move in one iteration; assumed

TaskFunction = Callable[[Array], Array]  # from link poses (..., links, 4, 4) to task coordinates (..., coordinates)


class JointGroup:
    """Some of a robot's joints, such as an arm or a hand, with all the others at their home positions.

    Args:
        robot: The robot.
        joints: The joints' names, in the order that every array here follows.

    Attributes:
        home: (joints,) home positions, in rad or m.
        lower_limits: (joints,) in rad or m.
        upper_limits: (joints,) in rad or m.
    """

    def __init__(self, robot: Robot, joints: Sequence[str]) -> None:
        self._scene = Scene(robot, ())
        self._joints = [robot.joint_index(name) for name in joints]
        self._tree = tree(self._scene)
        self.home = self._scene.start[self._joints]
        self.lower_limits, self.upper_limits = np.array([robot.joints[i].limits for i in self._joints]).T

    def forward_kinematics(self, positions: Array) -> Array:
        """Compute the pose of every link of the robot.

        Args:
            positions: (..., joints) in rad or m.

        Returns:
            (..., links, 4, 4) poses in the world frame.
        """
        all_positions = np.tile(self._scene.start, (*positions.shape[:-1], 1))
        all_positions[..., self._joints] = positions
        return link_poses(self._tree, all_positions)

    def linearize(self, task: TaskFunction, positions: Array) -> tuple[Array, Array]:
        """Evaluate a function of the link poses, and its Jacobian by forward differences.

        Args:
            task: The function.
            positions: (n, joints) in rad or m.

        Returns:
            Its values, (n, coordinates), and its transposed Jacobians, (n, joints, coordinates).
        """
        count = len(self._joints)
        perturbations = FINITE_DIFFERENCE * np.eye(count + 1, count, -1)  # none, and then one joint at a time
        values = task(self.forward_kinematics(positions[:, None] + perturbations))
        return values[:, 0], (values[:, 1:] - values[:, :1]) / FINITE_DIFFERENCE

    def inverse_kinematics(
        self, task: TaskFunction, goals: Array, start: Array | None = None, iterations: int = 25
    ) -> Array:
        """Bring a function of the link poses as near to each goal as the limits allow, by damped least squares.

        Args:
            task: The function. Scaling a coordinate weights it.
            goals: (n, coordinates) its wanted values.
            start: (joints,) the initial guess. The default is the home position.
            iterations: The number of Gauss-Newton steps.

        Returns:
            (n, joints) positions within the joint limits, in rad or m.
        """
        positions = np.tile(self.home if start is None else start, (len(goals), 1))
        damping = IK_DAMPING * np.eye(len(self._joints))
        for _ in range(iterations):
            values, jacobian_t = self.linearize(task, positions)
            errors = (goals - values)[..., None]
            # A joint that the error pushes into its limit is left out, so that the others make up for it.
            descent = (jacobian_t @ errors)[..., 0]
            saturated = np.where(descent > 0, positions >= self.upper_limits, positions <= self.lower_limits)
            jacobian_t *= ~saturated[..., None]
            hessian = jacobian_t @ jacobian_t.transpose(0, 2, 1) + damping
            step = np.linalg.solve(hessian, jacobian_t @ errors)[..., 0]
            excess = np.maximum(np.abs(step).max(1, keepdims=True) / IK_MAX_STEP, 1)
            positions = np.clip(positions + step / excess, self.lower_limits, self.upper_limits)
        return positions

    def gravity_torques(self, positions: Array) -> Array:
        """Compute the efforts that hold the robot's own weight, as the gradient of its potential energy.

        Args:
            positions: (n, joints) in rad or m.

        Returns:
            (n, joints) in N m, or N for a prismatic joint.
        """
        scene = self._scene
        mass_centres = np.array([(*link.inertial.centre, 1) for link in scene.robot.links])
        weighted_centres = mass_centres * scene.masses[:, None] * scene.gravity

        def compute_potential_energy(poses: Array) -> Array:
            return (poses[..., 2, :] * weighted_centres).sum((-2, -1))[..., None]

        _, gradient = self.linearize(compute_potential_energy, positions)
        return gradient[..., 0]
