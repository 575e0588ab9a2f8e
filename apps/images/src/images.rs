//! Images of one shape, as bytes.

use std::fmt;
use std::io::Cursor;

use burn::tensor::{Device, Tensor};
use image::imageops::FilterType;
use image::{DynamicImage, GenericImage, GrayImage, ImageFormat, RgbImage};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use sobolev_burn::ops::upload;

/// The size of an image or of a network's map.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shape {
    /// The height and the width.
    pub size: [usize; 2],
    /// The numbers in each pixel.
    pub channels: usize,
}

impl Shape {
    /// The numbers in one image.
    pub fn numbers(self) -> usize {
        self.size[0] * self.size[1] * self.channels
    }

    /// `size`, scaled down until its longer side is at most `side`.
    pub(crate) fn within(size: [usize; 2], side: usize) -> [usize; 2] {
        let longer = size[0].max(size[1]).max(side);
        size.map(|length| ((length * side + longer / 2) / longer).max(1))
    }

    /// The pixels of `image` at this size, stretched if need be, and in these colours.
    pub(crate) fn pixels_of(self, mut image: DynamicImage) -> Vec<u8> {
        let [height, width] = self.size.map(|side| side as u32);
        // Means over boxes take a photograph most of the way, at a fraction of the filter's cost.
        if image.width() > 8 * width && image.height() > 8 * height {
            image = crate::boxes::shrunk(&image, [4 * width, 4 * height]);
        }
        if (image.width(), image.height()) != (width, height) {
            image = image.resize_exact(width, height, FilterType::Triangle);
        }
        match self.channels {
            1 => image.into_luma8().into_raw(),
            _ => image.into_rgb8().into_raw(),
        }
    }

    fn image(self, pixels: &[u8]) -> DynamicImage {
        let [height, width] = self.size.map(|side| side as u32);
        let image = match self.channels {
            1 => GrayImage::from_raw(width, height, pixels.to_vec()).map(Into::into),
            _ => RgbImage::from_raw(width, height, pixels.to_vec()).map(Into::into),
        };
        image.expect("the pixels have this shape")
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, output: &mut fmt::Formatter) -> fmt::Result {
        let colours = if self.channels == 1 { "grey" } else { "colour" };
        write!(
            output,
            "{colours} images of {} × {}",
            self.size[1], self.size[0]
        )
    }
}

/// `[image][row][column][channel]`, with one channel or three.
#[derive(Debug)]
pub struct Images {
    /// Each one's shape.
    pub shape: Shape,
    /// One after another.
    pub pixels: Vec<u8>,
}

impl Images {
    /// From pixels in [−1, 1].
    pub fn from_signed(shape: Shape, pixels: &[f32]) -> Self {
        Self {
            shape,
            pixels: pixels
                .iter()
                .map(|pixel| (127.5 * pixel + 128.0) as u8)
                .collect(),
        }
    }

    /// The images at `indices`, with pixels in [−1, 1].
    pub fn tensor(&self, indices: &[usize], device: &Device) -> Tensor<4> {
        let (Shape { size, channels }, numbers) = (self.shape, self.shape.numbers());
        let mut values = Vec::with_capacity(indices.len() * numbers);
        for index in indices {
            let pixels = self.get(*index);
            values.extend(
                pixels
                    .iter()
                    .map(|pixel| f32::from(*pixel) * (1.0 / 127.5) - 1.0),
            );
        }
        upload(values, [indices.len(), size[0], size[1], channels], device)
    }

    /// One image's pixels.
    pub fn get(&self, index: usize) -> &[u8] {
        &self.pixels[index * self.shape.numbers()..][..self.shape.numbers()]
    }

    pub(crate) fn resized(self, size: [usize; 2]) -> Self {
        if size == self.shape.size {
            return self;
        }
        let shape = Shape { size, ..self.shape };
        let images = self.pixels.par_chunks(self.shape.numbers());
        Self {
            shape,
            pixels: images
                .flat_map_iter(|pixels| shape.pixels_of(self.shape.image(pixels)))
                .collect(),
        }
    }

    /// With one channel, if no pixel has any colour.
    pub(crate) fn without_needless_colour(self) -> Self {
        let triples = self.pixels.as_chunks::<3>().0;
        if self.shape.channels == 1
            || triples
                .par_iter()
                .any(|[red, green, blue]| red != green || red != blue)
        {
            return self;
        }
        Self {
            shape: Shape {
                channels: 1,
                ..self.shape
            },
            pixels: triples.iter().map(|[grey, ..]| *grey).collect(),
        }
    }

    /// One image as a PNG file.
    pub fn png(&self, index: usize) -> Vec<u8> {
        png(&self.shape.image(self.get(index)))
    }

    /// A PNG file of all the images, `across` in a row, with white lines between them.
    pub fn grid(&self, across: usize) -> Vec<u8> {
        let ([height, width], images) = (
            self.shape.size.map(|length| length + 1),
            self.pixels.chunks(self.shape.numbers()),
        );
        let whole = Shape {
            size: [
                images.len().div_ceil(across).max(1) * height - 1,
                across * width - 1,
            ],
            ..self.shape
        };
        let mut grid = whole.image(&vec![u8::MAX; whole.numbers()]);
        for (index, pixels) in images.enumerate() {
            let (x, y) = (index % across * width, index / across * height);
            grid.copy_from(&self.shape.image(pixels), x as u32, y as u32)
                .expect("the grid has room");
        }
        png(&grid)
    }
}

fn png(image: &DynamicImage) -> Vec<u8> {
    let mut file = Cursor::new(Vec::new());
    image
        .write_to(&mut file, ImageFormat::Png)
        .expect("writing to memory cannot fail");
    file.into_inner()
}
