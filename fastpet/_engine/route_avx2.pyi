from .route_baseline import Router as Router
