//! A folder of images for each class, beside a folder of unlabelled ones.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use sobolev_run::{Error, RunFolder, files};
use unicode_normalization::UnicodeNormalization;

use crate::dataset::MAX_CLASSES;
use crate::{Dataset, Found, Role};

const LAYOUT: &str =
    "there must be a folder for each class, and one called `unlabelled` for the other images";

/// Words that say nothing in a name such as `training_set`.
const FILLERS: [&str; 8] = ["", "data", "dataset", "images", "img", "imgs", "seg", "set"];

/// What a folder holds by its name, whatever its case.
fn part(name: &str) -> Option<Role> {
    let name = name.to_lowercase();
    let words: Vec<_> = name
        .split(['_', '-', ' '])
        .filter(|word| !FILLERS.contains(word))
        .collect();
    match words[..] {
        ["train" | "training" | "trainset" | "labelled" | "labeled"] => Some(Role::Training(0)),
        ["val" | "valid" | "validation" | "dev"] => Some(Role::Validation(0)),
        ["test" | "testing" | "testset"] => Some(Role::Test(0)),
        [first, ..] if first.starts_with("unlab") || first == "unsup" => Some(Role::Unlabelled),
        _ => None,
    }
}

/// The role of whatever lies in `folder`, and its class: the first name below `root` that is no
/// [`part`]. Both `test/cat` and `cat/test` hold cats to test on.
fn place(root: &Path, folder: &Path) -> (Role, Option<String>) {
    let (mut role, mut class) = (Role::Training(0), None);
    for name in folder
        .iter()
        .skip(root.iter().count())
        .map(|name| name.to_string_lossy())
    {
        match part(&name) {
            Some(Role::Unlabelled) => return (Role::Unlabelled, Some(String::new())),
            Some(Role::Training(_)) => {}
            Some(part) => role = part,
            None => class = class.or(Some(name.into_owned())),
        }
    }
    (role, class)
}

/// `--data .` has its runs below it.
fn is_bystander(folder: &Path, children: &[PathBuf]) -> bool {
    files::is_hidden(folder)
        || folder.ends_with("runs")
        || RunFolder::is_at(folder)
        || children.iter().any(|child| RunFolder::is_at(child))
}

/// The names of the class folders in or below `folder`, the empty ones too.
fn class_folders(root: &Path, folder: &Path, names: &mut BTreeSet<String>) -> Result<(), Error> {
    let entries = std::fs::read_dir(folder)
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut children: Vec<PathBuf> = entries.map_err(Error::io("read", folder))?;
    children.retain(|child| child.is_dir());
    match place(root, folder) {
        _ if folder != root && is_bystander(folder, &children) => {}
        (Role::Unlabelled, _) => {}
        (_, Some(name)) => drop(names.insert(name)),
        (_, None) => children
            .iter()
            .try_for_each(|child| class_folders(root, child, names))?,
    }
    Ok(())
}

/// A "class" that holds folders of several other classes is a part of the data under another name,
/// unless those do so too, as numbered classes with numbered sessions do.
fn refuse_unknown_parts(
    root: &Path,
    files: &[PathBuf],
    placed: &[(Role, String)],
    names: &BTreeSet<String>,
) -> Result<(), Error> {
    let names: BTreeSet<_> = names.iter().map(|name| name.to_lowercase()).collect();
    let mut inner = BTreeMap::<_, BTreeSet<_>>::new();
    for (file, (_, class)) in files
        .iter()
        .zip(placed)
        .filter(|(_, (role, _))| *role != Role::Unlabelled)
    {
        let folder = file
            .parent()
            .filter(|folder| *folder != root)
            .and_then(Path::file_name)
            .unwrap_or_default()
            .to_string_lossy()
            .to_lowercase();
        if folder != class.to_lowercase() && names.contains(&folder) {
            inner.entry(class).or_default().insert(folder);
        }
    }
    let holders: BTreeSet<_> = inner.keys().map(|name| name.to_lowercase()).collect();
    match inner
        .into_iter()
        .find(|(_, inner)| inner.len() > 1 && inner.is_disjoint(&holders))
    {
        Some((name, _)) => Err(Error::file(
            root,
            format!(
                "`{name}` holds folders of other classes, so it is no class: call it `train`, `validation` or `test`"
            ),
        )),
        None => Ok(()),
    }
}

/// The names that mean a class of another name: the same but for how its accents were saved, or,
/// if they have no `trained` images of their own, but for their case.
fn twins(names: &BTreeSet<String>, trained: &BTreeSet<&str>) -> BTreeMap<String, String> {
    let composed = |name: &str| name.nfc().collect::<String>();
    let (mut exact, mut folded) = (BTreeMap::new(), BTreeMap::<_, BTreeSet<_>>::new());
    for name in trained {
        let first = *exact.entry(composed(name)).or_insert(*name);
        folded
            .entry(composed(name).to_lowercase())
            .or_default()
            .insert(first);
    }
    let twin = |name: &String| {
        let alike = || {
            folded
                .get(&composed(name).to_lowercase())
                .filter(|alike| alike.len() == 1)?
                .first()
        };
        let class = *exact.get(&composed(name)).or_else(alike)?;
        (class != name).then(|| (name.clone(), class.to_owned()))
    };
    names.iter().filter_map(twin).collect()
}

/// Reads the `files` below `root`, at their median size within `side`.
pub(crate) fn read(root: &Path, files: Vec<PathBuf>, side: usize) -> Result<Dataset, Error> {
    let (found, mut names, mut placed) = (Found::among(files), BTreeSet::new(), Vec::new());
    class_folders(root, root, &mut names)?;
    found.require_some(root)?;
    for file in &found.images {
        let folder = file.parent().unwrap_or(root);
        // With images right in it, `train` is the vehicle.
        let vehicle = folder
            .file_name()
            .filter(|name| folder != root && name.eq_ignore_ascii_case("train"));
        let (role, class) = place(root, folder);
        let Some(name) = class.or(vehicle.map(|name| name.to_string_lossy().into_owned())) else {
            let cause = format!(
                "this image has no class: {LAYOUT}. Folders named like `test` or `validation` must hold class folders"
            );
            return Err(Error::file(file, cause));
        };
        names.extend((role != Role::Unlabelled).then(|| name.clone()));
        placed.push((role, name));
    }
    refuse_unknown_parts(root, &found.images, &placed, &names)?;
    let trained = placed.iter().filter(|(role, _)| *role == Role::Training(0));
    let twins = twins(&names, &trained.map(|(_, name)| name.as_str()).collect());
    names.retain(|name| !twins.contains_key(name));
    let classes = Vec::from_iter(names);
    if !(2..=MAX_CLASSES).contains(&classes.len()) {
        let cause = format!(
            "a classifier takes 2 to {MAX_CLASSES} classes, and it has {}: {LAYOUT}",
            classes.len()
        );
        return Err(Error::file(root, cause));
    }
    let role = |(role, name): (Role, String)| {
        let name = twins.get(&name).unwrap_or(&name);
        role.with_class(classes.partition_point(|class| class < name) as u16)
    };

    let (images, notes) = found.read(root, side)?;
    Ok(Dataset {
        name: String::new(),
        images,
        roles: placed.into_iter().map(role).collect(),
        notes,
        classes,
    })
}
