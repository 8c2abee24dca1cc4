//! The planner, the search, delivery and the report.
