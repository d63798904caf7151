//! What Hopper asks of a layout, and the planner of the Hopper product. No GPU is needed.

mod layouts;
mod planner;
