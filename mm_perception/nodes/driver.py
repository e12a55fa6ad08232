"""The driver node: one camera or microphone in, its topic out."""

import time

from rclpy.time import Time
from std_msgs.msg import Header

from mm_perception.drivers.driver import FAILED, OPENING, Driver
from mm_perception.nodes.sources import Source
from mm_perception.nodes.stack_node import ERROR, OK, WARN, Report, StackNode, run

WAIT = 0.05  # seconds that a service or a signal may have to wait for the device


class DriverNode(StackNode):
    """Its topic stays while the device comes and goes."""

    def __init__(self) -> None:
        super().__init__("driver")
        self._name = self.setting("sensor", "", "The rig's sensor whose device this node reads")
        rig = self.session.rig()
        self._driver = Driver(rig, self._name)
        self._source = Source(self, rig, self._name)
        self._logged: list[str] = []

    def poll(self, now: float) -> float:
        """Wait here and not in the executor, so that a reading goes out as it comes."""
        for capture in self._driver.take(WAIT):
            age = round((time.monotonic() - capture.time) * 1e9)
            stamp = Time(nanoseconds=max(self.get_clock().now().nanoseconds - age, 0))
            header = Header(stamp=stamp.to_msg(), frame_id=self._name)
            self._source.publish(capture.reading, header, capture.time, **capture.fields)
        self._log()
        return now

    def _log(self) -> None:
        """Say each thing once, however often the device is tried."""
        status = self._driver.status
        granted = ", ".join(f"{key} {value}" for key, value in status.granted.items())
        opened = [f"Opened: {granted}."] if granted else []
        failed = [status.trouble] if status.state == FAILED else []
        lines = [*opened, *status.warnings, *failed]
        if not status.trouble:
            lines.append("Delivering.")
        for line in (line for line in lines if line not in self._logged):
            if line in status.warnings or line in failed:
                self.get_logger().warning(line)
            else:
                self.get_logger().info(line)
        self._logged = lines

    def reports(self) -> list[Report]:
        """Why the device is not delivering, or else what it granted."""
        status = self._driver.status
        level, message = OK, "delivering"
        if not self._source.plugged:
            level, message = WARN, f"It was unplugged by command. Run `mm plug {self._name}`."
        elif status.trouble:
            level, message = WARN if status.state == OPENING else ERROR, status.trouble
        elif status.warnings:
            level, message = WARN, " ".join(status.warnings)
        counts = {key: getattr(status, key) for key in ("opens", "hangs", "readings", "overflows")}
        values = {"driver": status.state, **status.granted, **counts}
        return [Report(self.get_name(), level, message, values)]

    def finish(self) -> None:
        """Release the device."""
        self._driver.close()


if __name__ == "__main__":
    run(lambda: [DriverNode()])
