//! Images, with or without their classes, from folders of PNG and JPEG files, CIFAR-10's binary
//! batches and IDX files.

mod boxes;
mod cifar;
mod dataset;
mod folders;
mod idx;
mod images;
mod pictures;
mod source;

pub use dataset::{Dataset, Role};
pub use images::{Images, Shape};
pub use pictures::{Found, image_files, read_picture};
