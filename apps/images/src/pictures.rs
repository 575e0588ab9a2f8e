//! PNG and JPEG files.

use std::fs::File;
use std::io::{Cursor, Read};
use std::path::{Path, PathBuf};

use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageError, ImageReader, Limits, Rgb, RgbImage};
use rayon::prelude::*;
use sobolev_run::{Error, files, require_memory};

use crate::{Images, Shape};

const EXTENSIONS: [&str; 5] = ["png", "jpg", "jpeg", "jpe", "jfif"];
/// Formats that cannot be read. Passing over them would lose images without a word.
const OTHER_FORMATS: [&str; 10] = [
    "avif", "bmp", "gif", "heic", "heif", "pgm", "ppm", "tif", "tiff", "webp",
];
/// An image may decode to this much: 170 megapixels in colour.
const MAX_BYTES: u64 = 512 << 20;
/// Data whose brightest pixel is below this has lost nearly everything in becoming bytes.
const DARKEST: u8 = 8;
const JPEG_START: [u8; 2] = [0xFF, 0xD8];
const JPEG_END: [u8; 2] = [0xFF, 0xD9];
/// Transparent parts become this grey, on which both black and white drawings show.
const BACKGROUND: u32 = 128;

/// The files below a path, sorted by whether they are images.
#[derive(Debug, Default)]
pub struct Found {
    /// Those whose names say that they are.
    pub images: Vec<PathBuf>,
    /// The others, apart from hidden ones.
    pub strays: Vec<PathBuf>,
}

impl Found {
    pub(crate) fn among(files: Vec<PathBuf>) -> Self {
        let (images, strays) = files.into_iter().partition(|file| is_image(file));
        Self { images, strays }
    }

    pub(crate) fn require_some(&self, root: &Path) -> Result<(), Error> {
        if self.images.is_empty() {
            return Err(Error::file(
                root,
                "it holds no PNG or JPEG images, no CIFAR-10 batches in the binary format and no IDX files",
            ));
        }
        Ok(())
    }

    /// The images below `root`, at their median size within `side`, and what was changed.
    pub(crate) fn read(&self, root: &Path, side: usize) -> Result<(Images, Vec<String>), Error> {
        self.require_some(root)?;
        // In order, so that the same broken file is named each time.
        let measured: Vec<_> = self.images.par_iter().map(|file| measure(file)).collect();
        let (sizes, colours): (Vec<_>, Vec<_>) = measured.into_iter().collect::<Result<_, _>>()?;
        let median = |axis: usize| {
            let mut sides: Vec<_> = sizes.iter().map(|size| size[axis]).collect();
            *sides.select_nth_unstable(sizes.len() / 2).1
        };
        let shape = Shape {
            size: Shape::within([0, 1].map(median), side),
            channels: if colours.contains(&true) { 3 } else { 1 },
        };
        require_memory((self.images.len() * shape.numbers()) as f64, "lower --size")?;
        let mut pixels = vec![0; self.images.len() * shape.numbers()];
        let read = |(slot, file): (&mut [u8], &PathBuf)| {
            read_picture(file, shape)
                .map(|read| slot.copy_from_slice(&read))
                .err()
        };
        if let Some(error) = pixels
            .par_chunks_mut(shape.numbers())
            .zip(&self.images)
            .find_map_first(read)
        {
            return Err(error);
        }

        if pixels.iter().all(|pixel| *pixel < DARKEST) {
            return Err(Error::file(
                root,
                "all of its images are nearly black. If they have 16 bits, scale their values up to that range",
            ));
        }

        let scaled = sizes.iter().filter(|size| **size != shape.size).count();
        let scaled = (scaled > 0).then(|| format!("{scaled} of them were scaled to that size."));
        Ok((
            Images { shape, pixels }.without_needless_colour(),
            scaled.into_iter().chain(self.note()).collect(),
        ))
    }

    /// A sentence on the strays, if there are any.
    pub fn note(&self) -> Option<String> {
        let (first, count) = (self.strays.first()?.display(), self.strays.len());
        Some(match count {
            1 => format!("Left out {first}, which is not named as an image."),
            _ => format!("Left out {count} files that are not named as images, such as {first}."),
        })
    }
}

/// The images below a folder. A file is taken for an image whatever it is called.
pub fn image_files(path: &Path) -> Result<Found, Error> {
    let files = files::below(path)?;
    Ok(if path.is_dir() {
        Found::among(files)
    } else {
        Found {
            images: files,
            ..Found::default()
        }
    })
}

pub(crate) fn is_image(file: &Path) -> bool {
    has_extension(file, &EXTENSIONS) || has_extension(file, &OTHER_FORMATS)
}

fn has_extension(file: &Path, extensions: &[&str]) -> bool {
    file.extension().is_some_and(|own| {
        extensions
            .iter()
            .any(|extension| own.eq_ignore_ascii_case(extension))
    })
}

fn broken(path: &Path) -> impl Fn(ImageError) -> Error {
    move |cause| match cause {
        ImageError::Limits(_) => {
            Error::file(path, "the image would take over 512 MB: scale it down")
        }
        cause => Error::file(
            path,
            format!(
                "not a whole PNG or JPEG image ({})",
                cause.to_string().trim_end()
            ),
        ),
    }
}

/// The decoder would fill a missing part in silently. Thumbnails have ends of their own, so the
/// search starts at the first scan.
fn has_jpeg_end(bytes: &[u8]) -> bool {
    let mut rest = &bytes[JPEG_START.len()..];
    while let [0xFF, 0xC0..=0xCF | 0xDB..=0xFE, high, low, ..] = rest {
        rest = rest
            .get(2 + usize::from(u16::from_be_bytes([*high, *low]))..)
            .unwrap_or_default();
    }
    rest.windows(2).rev().any(|pair| pair == JPEG_END)
}

/// The contents decide the format, since files are often misnamed.
fn decoder(path: &Path) -> Result<(impl ImageDecoder, Orientation), Error> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_BYTES).read_to_end(&mut bytes))
        .map_err(Error::io("read", path))?;
    if bytes.starts_with(&JPEG_START) && !has_jpeg_end(&bytes) {
        return Err(Error::file(
            path,
            "not a whole PNG or JPEG image (it is cut short)",
        ));
    }
    let jpeg_bits = bytes
        .starts_with(&JPEG_START)
        .then_some(8 * bytes.len() as u64);
    let reader = ImageReader::new(Cursor::new(bytes)).with_guessed_format();
    let mut decoder = reader
        .map_err(Error::io("read", path))?
        .into_decoder()
        .map_err(broken(path))?;
    let mut limits = Limits::no_limits();
    limits.max_alloc = Some(MAX_BYTES);
    limits
        .reserve(decoder.total_bytes())
        .map_err(broken(path))?;
    // Each block of 8 × 8 pixels takes a bit at least. The decoder would make up the rest.
    let (width, height) = decoder.dimensions();
    if jpeg_bits.is_some_and(|bits| bits < u64::from(width) * u64::from(height) / 64) {
        return Err(Error::file(
            path,
            format!(
                "not a whole PNG or JPEG image (it is too short for {width} × {height} pixels)"
            ),
        ));
    }
    let orientation = decoder.orientation().map_err(broken(path))?;
    Ok((decoder, orientation))
}

/// The upright height and width, and whether the file can hold colour.
fn measure(path: &Path) -> Result<([usize; 2], bool), Error> {
    use Orientation::{Rotate90, Rotate90FlipH, Rotate270, Rotate270FlipH};
    let (decoder, orientation) = decoder(path)?;
    let (width, height) = decoder.dimensions();
    let sideways = matches!(
        orientation,
        Rotate90 | Rotate270 | Rotate90FlipH | Rotate270FlipH
    );
    let size = if sideways {
        [width, height]
    } else {
        [height, width]
    };
    Ok((
        size.map(|side| side as usize),
        decoder.color_type().has_color(),
    ))
}

/// The file's pixels, upright and in `shape`.
pub fn read_picture(path: &Path, shape: Shape) -> Result<Vec<u8>, Error> {
    let (decoder, orientation) = decoder(path)?;
    let mut image = DynamicImage::from_decoder(decoder).map_err(broken(path))?;
    image.apply_orientation(orientation);
    if image.has_alpha() {
        let layers = image.into_rgba8();
        let flatten = |x, y| {
            let [red, green, blue, alpha] = layers.get_pixel(x, y).0.map(u32::from);
            Rgb([red, green, blue]
                .map(|colour| ((colour * alpha + BACKGROUND * (255 - alpha)) / 255) as u8))
        };
        image = RgbImage::from_fn(layers.width(), layers.height(), flatten).into();
    }
    Ok(shape.pixels_of(image))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_jpeg_that_is_cut_anywhere_has_no_end() {
        let (image, mut file) = (
            RgbImage::from_fn(40, 24, |x, y| [(x * y) as u8, 255, x as u8].into()),
            Cursor::new(Vec::new()),
        );
        image.write_to(&mut file, image::ImageFormat::Jpeg).unwrap();
        // A thumbnail, with an end of its own, comes first.
        let file = [
            &JPEG_START[..],
            &[0xFF, 0xE1, 0, 6],
            &JPEG_START,
            &JPEG_END,
            &file.get_ref()[2..],
        ]
        .concat();
        assert!(has_jpeg_end(&file));
        assert!((2..file.len()).all(|length| !has_jpeg_end(&file[..length])));
    }
}
