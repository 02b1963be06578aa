<?php

declare(strict_types=1);

namespace Drover\Exception;

/** Drover or its store gave no answer in time. A push was perhaps stored: repeat it with the same id. */
final class Unavailable extends DroverException
{
}
