"""The control node: latents in, `action` out. It shares its process with the perception node."""

import numpy as np
from mm_msgs.msg import Action, Latent

from mm_control.policy import Policy
from mm_perception.nodes.perception import PerceptionNode
from mm_perception.nodes.stack_node import NEWEST, OK, Report, StackNode, run
from mm_perception.nodes.teammates import TeamPerceptionNode


class ControlNode(StackNode):
    """Says what the policy wants, trusted or not. The guard decides what comes of it."""

    BY_EVENTS = True

    def __init__(self) -> None:
        super().__init__("control")
        provider = self.setting("provider", "auto", "auto, cpu or cuda")
        bundle = self.session.bundle()
        self._policy, self._digest = Policy(bundle, provider), bundle.digest()
        self._actions = self.create_publisher(Action, "action", NEWEST)

    def act(self, latent: Latent) -> None:
        """Publish the action for a latent."""
        action = Action(
            header=latent.header, trusted=latent.trusted, guard_clock=latent.guard_clock
        )
        action.bundle = self._digest
        values = self._policy(np.asarray(latent.values), latent.used, trusted=latent.trusted)
        action.values.frombytes(values.tobytes())
        self._actions.publish(action)

    def forget(self) -> None:
        """Drop the queued actions."""
        self._policy.forget()

    def reports(self) -> list[Report]:
        """That it runs."""
        return [Report("control", OK, "running")]


def _nodes() -> list[StackNode]:
    control = ControlNode()
    kind = TeamPerceptionNode if control.session.rig().team else PerceptionNode
    return [kind(control), control]


if __name__ == "__main__":
    run(_nodes)
