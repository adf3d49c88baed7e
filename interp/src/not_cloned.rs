//! State that a snapshot of a batch leaves behind.

/// A clone starts from the default. For caches that point into the original, and for what only
/// one run of a batch may use.
#[derive(Default)]
pub(crate) struct NotCloned<T>(pub T);

impl<T: Default> Clone for NotCloned<T> {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl<T> std::ops::Deref for NotCloned<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> std::ops::DerefMut for NotCloned<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}
