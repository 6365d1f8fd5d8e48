//! A list with one selected item, which is a single load away.

use std::ops::{Index, IndexMut};
use std::ptr::NonNull;

/// A list that is never empty. Its items do not move.
pub struct SelectingList<T> {
    /// Each is a leaked box that the list owns.
    items: Vec<NonNull<T>>,
    /// One of those.
    selected: NonNull<T>,
}

impl<T> SelectingList<T> {
    pub fn new(first: T) -> Self {
        let selected = NonNull::from(Box::leak(Box::new(first)));
        Self { items: vec![selected], selected }
    }

    pub fn len(&self) -> usize {
        self.items.len()
    }

    pub fn push(&mut self, item: T) {
        self.items.push(Box::leak(Box::new(item)).into());
    }

    pub fn swap(&mut self, one: usize, other: usize) {
        self.items.swap(one, other);
    }

    /// Drops all items but the first, which is then selected.
    pub fn keep_first(&mut self) {
        self.select(0);
        // SAFETY: the list owns them, and nothing else points to them now.
        self.items.drain(1..).for_each(|item| drop(unsafe { Box::from_raw(item.as_ptr()) }));
    }

    #[inline(always)]
    pub fn select(&mut self, index: usize) {
        self.selected = self.items[index];
    }

    /// Selects the item at `index` if there is one and it `is_wanted`, and says whether.
    #[inline(always)]
    pub fn select_if(&mut self, index: usize, is_wanted: impl FnOnce(&T) -> bool) -> bool {
        let Some(&item) = self.items.get(index) else { return false };
        // SAFETY: the list owns it, and is borrowed.
        let is_wanted = is_wanted(unsafe { item.as_ref() });
        if is_wanted {
            self.selected = item;
        }
        is_wanted
    }

    #[inline(always)]
    pub fn selected(&mut self) -> &mut T {
        // SAFETY: as above.
        unsafe { self.selected.as_mut() }
    }
}

impl<T> Index<usize> for SelectingList<T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, index: usize) -> &T {
        // SAFETY: as above.
        unsafe { self.items[index].as_ref() }
    }
}

impl<T> IndexMut<usize> for SelectingList<T> {
    fn index_mut(&mut self, index: usize) -> &mut T {
        // SAFETY: as above.
        unsafe { self.items[index].as_mut() }
    }
}

impl<T> Drop for SelectingList<T> {
    fn drop(&mut self) {
        self.keep_first();
        // SAFETY: it is the last that the list owns.
        drop(unsafe { Box::from_raw(self.selected.as_ptr()) });
    }
}
