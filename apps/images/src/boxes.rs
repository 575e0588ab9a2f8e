//! Shrinking a photograph by means over boxes.

use std::ops::Range;

use image::{DynamicImage, ImageBuffer, Pixel};

/// The pixels of `thumbnail_exact` at several times its speed, for at most half the size. Stored
/// runs recognise their images by those pixels.
pub(crate) fn shrunk(image: &DynamicImage, size: [u32; 2]) -> DynamicImage {
    match image {
        DynamicImage::ImageRgb8(image) => means(image, size).into(),
        DynamicImage::ImageLuma8(image) => means(image, size).into(),
        other => other.thumbnail_exact(size[0], size[1]),
    }
}

/// `length` pixels in `count` parts.
fn parts(length: u32, count: u32) -> impl Iterator<Item = Range<usize>> {
    let step = length as f32 / count as f32;
    (0..count).map(move |part| {
        let start = part as f32 * step;
        start.ceil() as usize..((start + step).ceil() as usize).min(length as usize)
    })
}

fn means<P: Pixel<Subpixel = u8>>(
    image: &ImageBuffer<P, Vec<u8>>,
    [width, height]: [u32; 2],
) -> ImageBuffer<P, Vec<u8>> {
    let channels = usize::from(P::CHANNEL_COUNT);
    let (line, mut means) = (image.width() as usize * channels, Vec::new());
    for rows in parts(image.height(), height) {
        // Adding up whole rows first is what vectorises.
        let mut sums = vec![0_u32; line];
        for row in image.as_raw()[rows.start * line..rows.end * line].chunks(line) {
            sums.iter_mut()
                .zip(row)
                .for_each(|(sum, value)| *sum += u32::from(*value));
        }
        for columns in parts(image.width(), width) {
            let (count, sums) = (
                (rows.len() * columns.len()) as u64,
                &sums[columns.start * channels..columns.end * channels],
            );
            let total = |channel| {
                sums[channel..]
                    .iter()
                    .step_by(channels)
                    .map(|sum| u64::from(*sum))
                    .sum::<u64>()
            };
            means.extend(
                (0..channels).map(|channel: usize| ((total(channel) + count / 2) / count) as u8),
            );
        }
    }
    ImageBuffer::from_raw(width, height, means).expect("each box has its mean")
}

#[cfg(test)]
mod tests {
    use image::RgbImage;

    use super::*;

    #[test]
    fn the_means_are_the_librarys() {
        for (width, height) in (0..60).map(|index| (65 + 37 * index, 700 - 11 * index)) {
            let noise = |x: u32, y: u32| {
                [3, 5, 7]
                    .map(|prime| (x * prime * (y + prime) % 256) as u8)
                    .into()
            };
            let colour = DynamicImage::from(RgbImage::from_fn(width, height, noise));
            for image in [colour.grayscale(), colour] {
                assert!(
                    shrunk(&image, [28, 12]) == image.thumbnail_exact(28, 12),
                    "{width} × {height}"
                );
            }
        }
    }
}
