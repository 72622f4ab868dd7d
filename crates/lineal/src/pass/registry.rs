//! Every pass by name, so that another process can run it. An unlisted pass does not compile.

use super::Pass;
use crate::{Error, Result};

pub(crate) trait Registered {
    const NAME: &'static str;
}

/// Something to do with a pass whose type is known only by its name.
pub(super) trait Visitor {
    fn visit<P: Pass>(self) -> Result<Vec<u8>>;
}

macro_rules! passes {
    ($($pass:ty,)*) => {
        $(impl Registered for $pass {
            const NAME: &'static str = stringify!($pass);
        })*

        pub(super) fn visit(name: &str, visitor: impl Visitor) -> Result<Vec<u8>> {
            $(if name == <$pass>::NAME {
                return visitor.visit::<$pass>();
            })*
            Err(Error::model(format!("there is no pass `{name}`")))
        }
    };
}

passes! {
    crate::explain::ExamplesPass,
    crate::check::BinPass,
    crate::check::ProbePass,
    crate::check::ScanPass,
    crate::compare::UntransformPass,
    crate::explore::CloudsPass,
    crate::explore::DescribePass,
    crate::inference::ClusterPass,
    crate::inference::RobustPass,
    crate::inference::SeriesPass,
    crate::model::ResponsePass,
    crate::model::ScorePass,
    crate::model::StepPass,
    crate::moments::FoldsPass,
    crate::moments::ByGroupPass,
    crate::moments::MomentsPass,
    crate::moments::SizesPass,
    crate::picture::PicturePass,
}
