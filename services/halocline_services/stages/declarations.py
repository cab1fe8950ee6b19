"""Halocline's own stages, in the order in which a message reaches them. Nothing here imports a stage."""

from halocline.stages import Declaration, Endpoint
from halocline.wire.em_body import BodiesMap, EmBody
from halocline.wire.findings import Confirmation, Evidence, Fault
from halocline.wire.ingested import (
    Beams,
    FeedEnded,
    FilteredBeams,
    FilterInUse,
    SensorStatus,
    Sound,
    Sounding,
)
from halocline.wire.levels import LevelSpan, LongTermAverage, MinuteLevels, OneChannel
from halocline.wire.maps import EmSections, NeuroScaleMap, SomMap
from halocline.wire.site import (
    AisHeard,
    ChartTime,
    PastChart,
    Placement,
    SiteChart,
    SiteLayers,
    Track,
    TrackFeatures,
)
from halocline.wire.sonar_contact import ContactsMap, SonarContact
from halocline.wire.sounds import AtlasPicture, SoundMapPicture, SoundsHeard
from halocline.wire.spectra import Spectra
from halocline.wire.topics import RAW
from halocline.wire.views import DissimilarityMap
from halocline_services.stages.sound_endpoints import NAME_ENDPOINTS, SOUND_ENDPOINTS
from halocline_services.stages.view_endpoints import VIEW_ENDPOINTS

_STAGES, _SETTINGS = "halocline_services.stages", "halocline_services.settings"

DECLARATIONS = (
    Declaration(
        name="ingest",
        stage=f"{_STAGES}.ingest:IngestStage",
        starts_on=(RAW,),
        publishes=(
            Beams,
            FilteredBeams,
            Sound,
            OneChannel,
            Sounding,
            FeedEnded,
            FilterInUse,
            SensorStatus,
            Placement,
        ),
        finds=(Fault,),
        endpoints=(
            Endpoint(
                method="POST",
                path="filter/learn",
                query="learn_filter",
                summary="Starts learning a new version of the ICA filter from the coming seconds.",
            ),
        ),
        settings=f"{_SETTINGS}.ingest:IngestSettings",
        feed="sonar",
        needed_for_health=True,
    ),
    Declaration(
        name="detect",
        stage=f"{_STAGES}.recognise:RecogniseStage",
        starts_on=(Beams,),
        publishes=(ContactsMap, Spectra, SoundsHeard),
        finds=(SonarContact, Fault),
        endpoints=NAME_ENDPOINTS,
        settings=f"{_SETTINGS}.recognition:RecognitionSettings",
        feed="sonar",
        runs_with="detect",
        judges=True,
        needed_for_health=True,
    ),
    Declaration(
        name="locate",
        stage=f"{_STAGES}.locate:LocateStage",
        starts_on=(Sounding,),
        publishes=(BodiesMap,),
        finds=(EmBody, Fault),
        feed="em",
        runs_with="locate",
        judges=True,
        needed_for_health=True,
    ),
    Declaration(
        name="views",
        stage=f"{_STAGES}.views:ViewsStage",
        starts_on=(Beams, Spectra, FilterInUse),
        also_hears=("findings/detect", Confirmation, FeedEnded),
        publishes=(DissimilarityMap, Evidence),
        settings=f"{_SETTINGS}.views:ViewSettings",
        endpoints=VIEW_ENDPOINTS,
        feed="sonar",
        runs_with="views",
        needed_for_health=True,
    ),
    Declaration(
        name="levels",
        stage=f"{_STAGES}.levels:LevelsStage",
        starts_on=(OneChannel,),
        also_hears=(FeedEnded,),
        publishes=(MinuteLevels,),
        endpoints=(
            Endpoint(
                path="levels/long-term",
                query="long_term_average",
                summary="The long-term spectral average of the levels that were kept.",
                parameters=LevelSpan,
                answer=LongTermAverage,
                changes_with=MinuteLevels,
            ),
        ),
        settings=f"{_SETTINGS}.levels:LevelSettings",
        feed="sonar",
    ),
    Declaration(
        name="neuroscale",
        stage=f"{_STAGES}.neuroscale:NeuroScaleStage",
        starts_on=(FilteredBeams,),
        publishes=(NeuroScaleMap,),
        settings=f"{_SETTINGS}.maps:MapSettings",
        feed="sonar",
        runs_with="neuroscale",
        gives_way=True,
        needed_for_health=True,
    ),
    Declaration(
        name="sound_map",
        stage=f"{_STAGES}.sound_map.stage:SoundMapStage",
        starts_on=(SoundsHeard,),
        also_hears=(FeedEnded,),
        publishes=(SoundMapPicture, AtlasPicture),
        endpoints=SOUND_ENDPOINTS,
        settings=f"{_SETTINGS}.recognition:SoundMapSettings",
        feed="sonar",
        runs_with="neuroscale",
    ),
    Declaration(
        name="som",
        stage=f"{_STAGES}.som:SomStage",
        starts_on=(Sounding,),
        publishes=(SomMap, EmSections),
        feed="em",
        runs_with="som",
        gives_way=True,
        needed_for_health=True,
    ),
    Declaration(
        name="tracks",
        stage=f"{_STAGES}.tracks.stage:TracksStage",
        scope="site",
        also_hears=("findings/detect", "findings/locate", Placement, AisHeard, FeedEnded),
        publishes=(SiteChart, SiteLayers),
        finds=(Track, Fault),
        endpoints=(
            Endpoint(
                path="tracks",
                query="tracks",
                summary="The tracks as GeoJSON.",
                answer=TrackFeatures,
                changes_with=SiteChart,
            ),
            Endpoint(
                path="chart/past",
                query="past_chart",
                summary="The chart as it was at an earlier time.",
                parameters=ChartTime,
                answer=PastChart,
                changes_with=SiteLayers,
            ),
        ),
        site_settings=f"{_SETTINGS}.site:SiteSettings",
        enabled=lambda settings: settings.has_positions,
        needed_for_health=True,
    ),
)
