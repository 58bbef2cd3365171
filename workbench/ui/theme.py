"""Colours and sizes, in light and dark. The secondary colour is that of fatal violations."""

import base64
from typing import Any

from workbench.ui.components import web

LOGO = "data:image/svg+xml;base64," + base64.b64encode(web("logo.svg").encode()).decode()


def _theme(paper: str, **colours: str) -> dict[str, Any]:
    return {
        "palette": {name: {"main": colour} for name, colour in colours.items()}
        | {"background": {"paper": paper, "default": paper}},
        "typography": {
            # Not Roboto, whose many parts the browser would load one by one, laying the page out again for each.
            "fontFamily": '-apple-system, BlinkMacSystemFont, "Segoe UI", Arial, sans-serif',
            "fontSize": 12,
        },
        "shape": {"borderRadius": 6},
        "components": {
            "MuiButton": {
                "styleOverrides": {"root": {"textTransform": "none", "fontWeight": 600, "fontSize": 13}},
                "defaultProps": {"disableElevation": True},
            },
            "MuiTab": {
                "styleOverrides": {
                    "root": {"textTransform": "none", "fontWeight": 600, "minHeight": 40, "fontSize": 14}
                }
            },
            "MuiSelect": {
                "styleOverrides": {
                    "select": {
                        "paddingTop": "8.5px !important",
                        "paddingBottom": "8.5px !important",
                        "minHeight": "1.4375em !important",
                    }
                }
            },
            "MuiChip": {"styleOverrides": {"root": {"height": 20, "fontSize": 12}, "deleteIcon": {"fontSize": 16}}},
            "MuiInputLabel": {
                "styleOverrides": {"root": {"&[data-shrink=false]": {"transform": "translate(14px, 9px) !important"}}}
            },
            "MuiTabs": {"styleOverrides": {"root": {"minHeight": 40}}},
            "MuiPaper": {"styleOverrides": {"root": {"backgroundImage": "none"}}},
        },
    }


THEME = {
    "light": _theme(
        "#ffffff", primary="#2458c6", success="#1e7d45", warning="#9a5b00", error="#c62f3a", secondary="#8a2bb0"
    ),
    "dark": _theme(
        "#171b22", primary="#84adff", success="#62c98b", warning="#f0b452", error="#ff8088", secondary="#d59af0"
    ),
}
PAGE_STYLE = {
    "& .MuiAppBar-root": {"backgroundColor": "#16233f", "boxShadow": "none"},
    "& .MuiAppBar-root .MuiIconButton-root": {"color": "#ffffff"},
    "& .MuiToolbar-root": {"minHeight": "46px"},
    "& .logo": {"height": "26px !important"},
    "& .title": {"fontSize": "17px", "fontWeight": 650},
    "& .main-scroll": {"overflow": "hidden", "minHeight": 0},
    "& .main-content": {"height": "100%", "minHeight": 0},
}
