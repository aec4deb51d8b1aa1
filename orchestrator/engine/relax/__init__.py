"""TVM 0.27: Relax, MetaSchedule and the Relax VM."""
